"""Who can read what is made from a trace, and that CSV is one table."""

import csv
import io
import os
import resource
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

WRITERS = {
    **{form: ("merge", "--format", form, "-o") for form in ("ctf", "lttng", "perfetto", "sqlite")},
    "split": ("merge", "--split", "-o"),
    "html": ("report", "--html"),
}
OTHER_GROUP = 4321


@pytest.fixture
def public():
    """A folder that everyone can enter, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def trace(lab, public):
    path = public / "in/trace.dat"
    path.parent.mkdir()
    path.parent.chmod(0o755)
    shutil.copyfile(lab / "sched/trace.dat", path)
    path.chmod(0o644)
    return path


def shared_bits(path):
    """What any part of an output lets the group and others do."""
    bits = 0
    for part in [path, *(path.rglob("*") if path.is_dir() else [])]:
        bits |= part.stat().st_mode & 0o066
    return bits


@pytest.fixture
def made(weft, public):
    def make(*inputs, writer="ctf", umask=0o022, **options):
        weft.run(*WRITERS[writer], public / "out", *inputs, umask=umask, **options)
        assert not list(public.glob("out.*"))
        return shared_bits(public / "out")

    return make


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("mode", "umask", "expected"),
    [(0o644, 0o022, 0o044), (0o644, 0o027, 0o040), (0o640, 0o002, 0o060), (0o600, 0o022, 0)],
)
def test_the_input_and_the_umask_both_narrow_it(made, trace, writer, mode, umask, expected):
    trace.chmod(mode)
    assert made(trace, writer=writer, umask=umask) == expected


def test_the_least_readable_input_decides(made, lab, trace):
    other = shutil.copyfile(lab / "sched/perf.data", trace.with_name("perf.data"))
    other.chmod(0o600)
    assert made(trace, other) == 0


@pytest.mark.parametrize(("mode", "expected"), [(0o700, 0), (0o750, 0o040), (0o711, 0o044)])
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_folder_above_the_input(made, public, trace, mode, expected, is_linked):
    trace.parent.chmod(mode)
    (public / "link").symlink_to(trace)
    assert made(public / "link" if is_linked else trace) == expected


@pytest.mark.parametrize(("mode", "expected"), [(0o644, 0o044), (0o600, 0)])
def test_one_file_within_a_folder(made, lab, public, mode, expected):
    folder = shutil.copytree(lab / "sched/lttng", public / "lttng")
    subprocess.run(["chmod", "-R", "u+w,a+rX", folder], check=True)
    (folder / "kernel/metadata").chmod(mode)
    assert made(folder) == expected


def test_another_group(made, trace):
    groups = [OTHER_GROUP] if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("this user is in only one group")
    os.chown(trace, -1, min(groups))
    trace.chmod(0o640)
    assert made(trace) == 0


def test_an_access_control_list(made, trace):
    """The mode says 644, but one user is kept out."""
    owner, user, group, mask, others, no_id = 1, 2, 4, 16, 32, 2**32 - 1
    entries = [(owner, 6, no_id), (user, 0, 4321)]
    entries += [(tag, 4, no_id) for tag in (group, mask, others)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(trace, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("the file system has no access control lists")
    assert made(trace) == 0


@pytest.mark.parametrize("writer", ["ctf", "html"])
def test_a_pipe_is_private(made, trace, writer):
    assert made("-", input=trace.read_bytes(), writer=writer) == 0


def test_standard_input_that_is_a_file(made, trace):
    with trace.open("rb") as file:
        assert made("-", stdin=file) == 0o044


@pytest.mark.parametrize("writer", ["ctf", "sqlite", "html"])
@pytest.mark.parametrize("private", ["in", "out"])
def test_replacing_widens_nothing(made, public, trace, writer, private):
    assert made(trace, writer=writer) == 0o044
    (public / private).chmod(0o700)
    assert made(trace, *([] if writer == "html" else ["--force"]), writer=writer) == 0


@pytest.mark.parametrize(("mode", "expected"), [(0o644, 0o044), (0o600, 0)])
@pytest.mark.parametrize("more", [[], ["--each"]])
def test_partial_results(weft, public, trace, mode, expected, more):
    def redirected(name, *words):
        with (public / name).open("wb") as file:
            os.fchmod(file.fileno(), 0o644)
            subprocess.run([weft.path, *words, "--partial"], stdout=file, check=True)
        return shared_bits(public / name)

    trace.chmod(mode)
    assert redirected("first", "sched", *more, trace) == expected
    assert redirected("second", "combine", public / "first") == expected


def test_a_page_is_replaced_only_by_a_whole_one(weft, trace, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    page = tmp_path / "page.html"
    page.write_text("<!DOCTYPE html>old")
    done = weft.run("report", "--html", page, trace, status=1, preexec_fn=limit_files)
    assert f"{page}: File too large" in done.err
    assert page.read_text() == "<!DOCTYPE html>old"
    assert os.listdir(tmp_path) == ["page.html"]


def test_a_page_goes_through_a_link_or_a_pipe(weft, trace, tmp_path):
    (tmp_path / "page").touch()
    (tmp_path / "link").symlink_to("page")
    weft.run("report", "--html", tmp_path / "link", trace)
    page = (tmp_path / "page").read_text()
    assert page.startswith("<!DOCTYPE html>")
    assert weft.run("report", "--html", "/dev/stdout", trace).out.startswith(page)


@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("syscalls --threshold 10ms", "rows"),
        ("syscalls --threshold 10ms --only-slow", "slow"),
        ("sched --threshold 1ms --interval 1s", "rows"),
        ("syscalls --each --findings --threshold 10ms", "rows"),
        ("syscalls --each --threshold 10ms --only-slow", "slow"),
        ("report", "findings"),
        ("report --each", "findings"),
        ("info", "counts"),
        ("info --each", "traces"),
        ("sync", "sources"),
    ],
)
def test_csv_is_one_table(weft, lab, command, table):
    words = (*command.split(), lab / "sched/trace.dat")
    header, *rows = csv.reader(io.StringIO(weft.run(*words, "--csv").out))
    expected = weft.json(*words)[table]
    assert header == list(expected[0])
    assert [len(row) for row in rows] == [len(header)] * len(expected)
