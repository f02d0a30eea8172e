"""What "make install" gives: its files, and man pages and completions that their users can read."""

import os
import pty
import re
import select
import subprocess

import pytest


@pytest.fixture(scope="module")
def share(installed):
    (command,) = installed.rglob("bin/weft")
    return command.parents[1] / "share"


@pytest.fixture(scope="module")
def options(weft):
    """Each command's, from its help."""
    return {
        command: set(re.findall(r"^  (?:-\w, )?(--[\w-]+) ", table, re.MULTILINE))
        for command in re.findall(r"^  (\w+) ", weft.run("--help").out, re.MULTILINE)
        for table in [weft.run(command, "--help").out.split("\nExamples:\n")[1]]
    }


def test_the_libraries_have_sonames_and_export_only_their_own(installed, peer):
    libraries = list(installed.rglob("libweft*.so"))
    assert libraries
    for library in libraries:
        soname = re.search(r"SONAME +(\S+)", peer("objdump", "-p", library))[1]
        assert re.fullmatch(re.escape(library.name) + r"\.\d+", soname)
        assert (library.parent / soname).exists()
        for line in peer("nm", "-D", "--defined-only", library).splitlines():
            assert re.search(r" A WEFT_| weft_\w+@@WEFT_| __cyg_profile_| __odr_asan", line)


def read_page(share, *name):
    """Formats it as man does. That is not installed for the tests, since it comes with a timer."""
    [page] = (share / "man").glob(f"man?/{'-'.join(name)}.?")
    done = subprocess.run(
        ["groff", "-k", "-t", "-mandoc", "-Tutf8", "-ww", "-rLL=107n", "-P-cbou", page],
        cwd=share / "man",
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert not done.stderr
    return done.stdout


def test_man_pages(weft, share, options):
    overview = read_page(share, "weft")
    for command, names in options.items():
        page = read_page(share, "weft", command)
        assert f"weft-{command}(1)" in overview
        assert names <= set(re.findall(r"--[\w-]+", page))
        examples = weft.run(command, "--help").out.split("\nExamples:\n")[1].split("\n\n")[0]
        for line in examples.splitlines():
            assert line.strip() in page  # It can be copied into a shell.
    assert read_page(share, "weft-convert") == read_page(share, "weft-merge")
    assert "weft_timeline_open" in read_page(share, "libweft")


class Shell:
    """An interactive shell on a terminal, in which Ctrl-T prints the line that is being edited."""

    def __init__(self, command, setup, folder):
        self.terminal, theirs = pty.openpty()
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "dumb"}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env=env,
        )
        os.close(theirs)
        self.exchange(f"{setup}; PS1='rea''dy> '\n", "ready> ")

    def exchange(self, keys, pattern):
        os.write(self.terminal, keys.encode())
        seen = ""
        while not (found := re.search(pattern, seen)):
            assert select.select([self.terminal], [], [], 120)[0], seen
            seen += os.read(self.terminal, 4096).decode(errors="replace")
        return found

    def complete(self, line):
        return self.exchange(f"\x15{line}\t\x14", r"<<(weft.*)>>[\s\S]*ready> ")[1]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, share, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shell")
    (folder / "my trace.dat").touch()
    (folder / "session").mkdir()
    if request.param == "bash":
        command = ["bash", "--norc", "--noprofile", "-i"]
        setup = f""". {share}/bash-completion/completions/weft
            show() {{ echo "<<$READLINE_LINE>>"; }}; bind -x '"\\C-t": show'"""
    else:
        command = ["zsh", "--no-rcs", "-i"]
        setup = f"""fpath+=({share}/zsh/site-functions); autoload compinit; compinit -u -D
            show() {{ zle -I; echo "<<$BUFFER>>"; }}; zle -N show; bindkey -e; bindkey '^T' show"""
    opened = Shell(command, setup, folder)
    yield opened
    opened.close()


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("weft exi", "ts"),
        ("weft conv", "ert"),
        ("weft help sysc", "alls"),
        ("weft exits --thresh", "old"),
        ("weft print --thresh", ""),
        ("weft convert --spl", "it"),
        ("weft merge --format per", "fetto"),
        ("weft merge --format=sq", "lite"),
        ("weft record --preset sched,sysc", "alls"),
        ("weft record -o out -- pkg-confi", "g"),
        ("weft diff --limit 3 sysc", "alls"),
        ("weft diff io my", r"\ trace.dat"),
        ("weft sched --json my", r"\ trace.dat"),
        ("weft sched --tid my", ""),
        ("weft merge -o sess", "ion/"),
        ("weft my", r"\ trace.dat"),
        ("weft session --htm", "l"),
    ],
)
def test_completion(shell, typed, added):
    assert shell.complete(typed).rstrip(" =,") == typed + added


def test_every_command_has_its_options_completed(shell, options):
    for command, names in options.items():
        longest = max(sorted(names), key=len)
        assert shell.complete(f"weft {command} {longest[:-1]}").rstrip(" =").endswith(longest)
