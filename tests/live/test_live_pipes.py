"""Pipes that are followed, --live and ssh://. Only processes that the tests start are traced."""

import fcntl
import getpass
import json
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest
from perf_file import LOST, PerfFile
from recording import GETPPID, counts, eventually, program  # noqa: F401
from test_perf_symbols import Program

# ruff: noqa: F811

Event = dict[str, Any]
EXIT, FINISHED_ROUND = 4, 68
WATERMARK = 3


class Watcher:
    """A running command, whose output goes to files."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self.process, self.folder = process, folder

    def text(self, name: str = "out") -> str:
        return (self.folder / name).read_text(errors="replace")

    def events(self) -> list[Event]:
        return [json.loads(line) for line in self.text().split("\n")[:-1] if line[0] == "{"]

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(data)

    def dribble(self, data: bytes) -> None:
        """Many pieces that end anywhere, each of which has a moment to be read alone."""
        chance, at = random.Random(len(data)), 0
        while at < len(data):
            size = chance.choice([1, 7, 61, chance.randrange(1, len(data) // 20 + 2)])
            self.send(data[at : at + size])
            at += size
            time.sleep(0.001)

    def until_stalled(self) -> None:
        """It has read all that was sent, and its merge has since waited in vain many times."""

        def unread() -> int:
            assert self.process.stdin
            size = fcntl.ioctl(self.process.stdin, termios.FIONREAD, bytes(4))
            return int.from_bytes(size, sys.byteorder)

        def waits() -> int:
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

        eventually(lambda: not unread())
        for _ in range(10):
            before = waits()
            eventually(lambda before=before: waits() > before)

    def finish(self, status: int = 0) -> str:
        self.process.communicate(timeout=60)
        assert self.process.returncode == status, self.text("err")
        return self.text("err")

    def interrupt(self) -> str:
        """As a terminal does it, but with the input left open."""
        os.killpg(self.process.pid, signal.SIGINT)
        assert self.process.wait(timeout=60) == 0, self.text("err")
        return self.text("err")


@contextmanager
def watching(folder: Path, *command: Any, env: dict[str, str] | None = None) -> Iterator[Watcher]:
    with (
        open(folder / "out", "wb") as out,
        open(folder / "err", "wb") as err,
        subprocess.Popen(
            list(map(str, command)),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Watcher(process, folder)
        finally:
            process.kill()


@contextmanager
def following(weft: Any, folder: Path, *more: Any) -> Iterator[Watcher]:
    """--save makes it follow the pipe before anything has come, and shows when it does."""
    command = ("print", "--json", "--save", folder / "saved", *more, "-")
    with watching(folder, weft.path, *command) as it:
        eventually(lambda: list(folder.glob("saved.parts-*")))
        yield it


def unordered(events: list[Event], *ignored: str) -> list[str]:
    ignored += ("source", "machine")
    return sorted(
        json.dumps({key: value for key, value in event.items() if key not in ignored})
        for event in events
    )


def check_same_as_file(weft: Any, path: Path, folder: Path) -> None:
    expected = weft.events(path)
    with following(weft, folder, "--max-delay=60s") as it:
        it.dribble(path.read_bytes())
        errors = it.finish()
    times = [event["time_ns"] for event in it.events()]
    assert expected
    assert unordered(it.events()) == unordered(expected)
    assert times == sorted(times), errors
    assert weft.json("info", folder / "saved")["events"] == len(expected)


def is_alive(pid: int) -> bool:
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@pytest.fixture(scope="module")
def stream(weft: Any, program: Path) -> bytes:
    steps = ("calls", 300, "child", 50, "idle", 250, "thread", 40, "burn", 30)
    options = ("-g", "-F", "999", "--preset", "sched", "-e", GETPPID)
    return bytes(weft.run("record", "-o", "-", *options, program, *steps).stdout)


def frame(kind: int, file: int, size: int) -> bytes:
    return struct.pack("<IIQ", kind, file, size)


# The same as a file


@pytest.mark.parametrize(
    "name",
    [
        "perf/pipe.data",
        "perf/pipe-zstd.data",
        "ftrace/text-events.txt",
        "ftrace/text-tgid.txt",
        "ftrace/text-latency.txt",
        "ftrace/text-function-graph-abstime.txt",
    ],
)
def test_a_recording_in_pieces(weft: Any, lab: Path, tmp_path: Path, name: str) -> None:
    check_same_as_file(weft, lab / "formats" / name, tmp_path)


def as_pipe(data: bytes) -> bytes:
    """A little-endian perf.data, with its tracepoints' formats and no other feature."""
    entry, table, table_size, begin, size, _, _, features = struct.unpack_from("<8Q", data, 16)

    def section(at: int) -> bytes:
        offset, length = struct.unpack_from("<QQ", data, at)
        return data[offset : offset + length]

    pipe = PerfFile()
    for end in range(table + entry, table + table_size + 1, entry):
        pipe.record(64, data[end - entry : end - 16] + section(end - 16))
    if features & 2:
        pipe.record(66, pipe.pack("I4x", len(section(begin + size))))
        pipe.records.append(section(begin + size))
    return b"".join([pipe.magic(), pipe.words(16), *pipe.records, data[begin : begin + size]])


@pytest.mark.parametrize(
    "name",
    [
        "kvm-exits/perf.data",
        "formats/perf/callchain.data",
        "formats/perf/lost.data",
        "formats/perf/switch-events.data",
    ],
)
def test_a_file_made_into_a_pipe(weft: Any, lab: Path, tmp_path: Path, name: str) -> None:
    (tmp_path / "piped").write_bytes(as_pipe((lab / name).read_bytes()))
    check_same_as_file(weft, tmp_path / "piped", tmp_path)


def test_wefts_own_form_in_pieces(weft: Any, stream: bytes, tmp_path: Path) -> None:
    (tmp_path / "stream").write_bytes(stream)
    check_same_as_file(weft, tmp_path / "stream", tmp_path)


def test_a_lone_recorder_that_stalls_within_a_round_is_waited_for(
    weft: Any, stream: bytes, tmp_path: Path
) -> None:
    at, frames = len(b"weft stream 1\n\0\0"), []
    signature = stream[:at]
    while at < len(stream):
        kind, _, size = struct.unpack_from("<IIQ", stream, at)
        frames += [stream[at : at + 16 + size]] if kind != WATERMARK else []
        at += 16 + size
    with following(weft, tmp_path, "--max-delay", "10ms") as it:
        it.send(signature + b"".join(frames[:-1]))
        it.until_stalled()
        it.send(frames[-1])
        errors = it.finish()
    times = [event["time_ns"] for event in it.events()]
    assert times and times == sorted(times)
    assert "silent" not in errors


# perf


def test_rounds_are_ordered_and_the_last_is_not_held(weft: Any, tmp_path: Path) -> None:
    perf = PerfFile(order=">")
    perf.comm(5, 10, "first")
    perf.comm(45, 10, "second")
    for times in ([10, 40, 20], [30, 60, 50]):
        for moment in times:
            perf.sample(moment, cpu=moment // 10 % 2)
        perf.record(FINISHED_ROUND, b"")
    perf.side(LOST, perf.words(1, 7), 70)
    perf.record(FINISHED_ROUND, b"")
    with following(weft, tmp_path) as it:
        it.send(perf.as_pipe())
        eventually(lambda: len(it.events()) == 6)
        assert "7 events" in it.finish()
    assert [(event["time_ns"], event["comm"]) for event in it.events()] == [
        (moment, "first" if moment < 45 else "second") for moment in range(10, 70, 10)
    ]


def test_a_real_perf(weft: Any, program: Path, tmp_path: Path) -> None:
    script = (
        'perf record -qo - --no-buffering -e "$1" "$2" calls 7 child 5 wait 0 | "$0" print --json -'
    )
    with watching(tmp_path, "sh", "-c", script, weft.path, GETPPID, program) as it:
        eventually(lambda: len(it.events()) == 12)
        it.finish()
    assert {event["comm"] for event in it.events()} == {"recorded"}


@pytest.mark.parametrize("parent, daemon", [(10, 9), (700, 12)], ids=["new id", "reused id"])
def test_a_daemon_keeps_the_maps_of_its_parent(
    weft: Any, tmp_path: Path, parent: int, daemon: int
) -> None:
    perf, code = PerfFile(), Program(tmp_path, "alpha")
    for pid in range(10, 5000):
        moment = pid * 10**9
        code.map(perf, moment, pid)
        if pid == parent:
            perf.fork(moment + 1, daemon, pid)
        perf.side(EXIT, perf.pack("iiiiQ", pid, 1, pid, 1, moment + 2), moment + 2, tid=pid)
    for tid in (daemon, 11):
        perf.sample(10**13, ip=code.address, tid=tid)
    with following(weft, tmp_path, "--symbols", code.path) as it:
        it.send(perf.as_pipe())
        it.finish()
    assert [event.get("labels", {}).get("ip") for event in it.events()] == ["alpha", None]


def test_garbage_in_perf_is_stepped_over(weft: Any, tmp_path: Path) -> None:
    perf = PerfFile()
    for moment in range(1, 21):
        perf.sample(moment)
    perf.records.insert(10, b"\xff" * 100)
    with following(weft, tmp_path) as it:
        it.dribble(perf.as_pipe()[:-3])
        errors = it.finish(3)
    assert len(it.events()) == 19
    assert "this is not a record; 100 bytes are left out" in errors
    assert "cut short" in errors


# trace_pipe


def line(moment: int, text: str, cpu: int = 0, task: str = "cat-7") -> bytes:
    return f"  {task}  [{cpu:03}] d..2.  {moment}.000000: {text}\n".encode()


def test_text_has_no_header_and_gains_classes(weft: Any, tmp_path: Path) -> None:
    with watching(tmp_path, weft.path, "print", "--json", "-") as it:
        it.send(line(1, "tick: n=1"))
        eventually(lambda: len(it.events()) == 1)
        it.send(b"CPU:0 [LOST 12 EVENTS]\n" + line(2, "tock: word=x", task="dog-8"))
        eventually(lambda: len(it.events()) == 2)
        it.send(b"x" * (3 << 20) + b"\n" + line(3, "tick: n=3"))
        errors = it.finish(3)
    assert [(event["name"], event["comm"]) for event in it.events()] == [
        ("tick", "cat"),
        ("tock", "dog"),
        ("tick", "cat"),
    ]
    assert "12 events" in errors
    assert "over the limit of 1 MiB" in errors


def test_a_sources_own_rate_wins_wherever_it_stands(weft: Any, tmp_path: Path) -> None:
    with watching(tmp_path, weft.path, "print", "--json", "-", "--hz=-=1G", "--hz", "2G") as it:
        it.send(b"  cat-7  [000] d..2.  3000000000: tick: n=1\n")
        eventually(lambda: len(it.events()) == 1)
        it.finish(0)
    assert it.events()[0]["time_ns"] == 3_000_000_000


def test_forgotten_threads_are_named_again(weft: Any, tmp_path: Path) -> None:
    tids = [*range(1, 30_000), 1, 2]
    with following(weft, tmp_path) as it:
        it.send(b"".join(line(n, "tick: n=1", task=f"t{t}-{t}") for n, t in enumerate(tids, 1)))
        it.finish()
    assert [event["comm"] for event in it.events()] == [f"t{tid}" for tid in tids]


# Bad input, and Ctrl-C


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "nothing came"),
        (bytes(range(256)) * 300, "this is not what weft record -o -"),
        (b"weft stream 9\n\0\0", "does not read that version"),
        (b"weft stream 1\n\0\0" + frame(2, 0, 1 << 60), "offset 16: a frame of"),
        (b"weft stream 1\n\0\0" + frame(1, 0, 4) + b"../x", 'cannot have the name "../x"'),
        (b"weft stream 1\n\0\0" + frame(4, 0, 0), "not the manifest"),
        (b"PERFILE2" + struct.pack("<QIHH", 16, 9, 0, 8), "describes no event"),
        (b"PERFILE2" + struct.pack("<QIHHI4x", 16, 66, 0, 16, 1 << 31), "past the limit"),
    ],
    ids=range(8),
)
def test_nonsense(weft: Any, tmp_path: Path, data: bytes, message: str) -> None:
    with following(weft, tmp_path) as it:
        it.send(data)
        assert message in it.finish(1)


def test_a_cut_stream(weft: Any, stream: bytes, tmp_path: Path) -> None:
    with following(weft, tmp_path) as it:
        it.send(stream[:-20])
        assert "the stream stops within a frame" in it.finish(3)
    assert sum(event["name"] == GETPPID for event in it.events()) == 390


@pytest.mark.parametrize(
    "name", ["", "perf/pipe.data", "perf/pipe-zstd.data", "ftrace/text-tgid.txt"]
)
def test_ctrl_c_within_a_unit(
    weft: Any, lab: Path, request: pytest.FixtureRequest, tmp_path: Path, name: str
) -> None:
    data = (lab / "formats" / name).read_bytes() if name else request.getfixturevalue("stream")
    with following(weft, tmp_path) as it:
        it.send(data[:-21])
        eventually(it.events)
        assert "damaged" not in it.interrupt()
    assert weft.json("info", tmp_path / "saved")["events"] == len(it.events())


# weft record -o -, and --live


def test_events_show_while_the_recorder_runs(weft: Any, program: Path, tmp_path: Path) -> None:
    script = '"$0" record -o - -e "$1" "$2" calls 7 wait 0 thread 5 | "$0" print --json -'
    with watching(tmp_path, "sh", "-c", script, weft.path, GETPPID, program) as it:
        eventually(lambda: len(it.events()) == 7)
        it.finish()
    assert [event["comm"] for event in it.events()] == ["recorded"] * 7 + ["worker"] * 5


def test_a_command_keeps_its_streams(weft: Any, program: Path) -> None:
    script = "cat; echo aside >&2; exit 4"
    done = weft.run(
        "print", "--live", "-e", "sys_enter_sync", "--", "sh", "-c", script, input=b"in"
    )
    assert done.out == "in"
    assert done.err == "aside\nweft: note: sh exited with status 4\n"


@pytest.mark.parametrize(
    "words",
    [
        ["syscalls"],
        ["hist", "--syscall", "getppid"],
        ["spans", "--span", "getppid"],
        ["spans", "--span", "sys_enter_getppid..sys_exit_getppid"],
    ],
    ids=" ".join,
)
def test_an_analysis_chooses_its_events(weft: Any, program: Path, words: list[str]) -> None:
    done = weft.run(*words, "--json", "--live", "--", program, "calls", 30, "child", 12)
    assert [n for key, n in counts(json.loads(done.out)).items() if "getppid" in key] == [42]


def test_a_running_process(weft: Any, program: Path, tmp_path: Path) -> None:
    steps = ["calls", "1", "idle", "20"] * 5000
    with subprocess.Popen([program, *steps]) as target:
        command = ("print", "--json", "--live", "-e", GETPPID, "-p", target.pid)
        try:
            with watching(tmp_path, weft.path, *command) as it:
                eventually(it.events)
                target.kill()
                it.finish()
        finally:
            target.kill()
    assert {event["pid"] for event in it.events()} == {target.pid}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "say what to record"),
        (["-e", "sched_swich", "--", "true"], 1, 'no event "sched_swich"'),
        (["--", "/no/such"], 1, "cannot run /no/such"),
    ],
)
def test_the_recorders_refusals(
    weft: Any, program: Path, words: list[str], status: int, message: str
) -> None:
    errors = weft.run("print", "--live", *words, status=status).err
    assert message in errors
    assert errors.count("\n") == 1


def check_nothing_is_left(weft: Any, folder: Path, where: str, end: int, env: Any = None) -> None:
    # A shell asks for its parent once as it starts.
    script = f"echo $$ >{folder}/pid; exec sleep 600"
    command = ("print", "--json", where, "-e", GETPPID, "--", "sh", "-c", script)
    with watching(folder, weft.path, *command, env=env) as it:
        eventually(lambda: it.events() and (folder / "pid").exists() and it.text("pid"))
        traced = int(it.text("pid"))
        recorder = parent_of(traced)
        if end == signal.SIGINT:
            assert it.interrupt() == ""
        elif end == signal.SIGKILL:
            it.process.kill()
        else:
            children = Path(f"/proc/{it.process.pid}/task").glob("*/children")
            os.kill(int("".join(path.read_text() for path in children)), signal.SIGKILL)
            assert "ended with status 137" in it.finish(3)
    eventually(lambda: not is_alive(recorder) and not is_alive(traced))


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_the_recorder_ends_with_us(weft: Any, program: Path, tmp_path: Path, end: int) -> None:
    check_nothing_is_left(weft, tmp_path, "--live", end)


# ssh://


def script(path: Path, text: str) -> str:
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def with_own_accounts(folder: Path) -> dict[str, str]:
    """An environment in which this user is not locked, and the user that sshd needs exists."""
    (folder / "passwd").write_text(
        f"{getpass.getuser()}:*:{os.getuid()}:{os.getgid()}::{folder}:/bin/sh\n"
        "sshd:*:65534:65534::/run/sshd:/usr/sbin/nologin\n"
    )
    (folder / "shadow").touch()
    return {
        "PATH": os.environ["PATH"],
        "LD_PRELOAD": "libnss_wrapper.so",
        "NSS_WRAPPER_PASSWD": str(folder / "passwd"),
        "NSS_WRAPPER_SHADOW": str(folder / "shadow"),
        "NSS_WRAPPER_GROUP": "/etc/group",
    }


def serve(listener: socket.socket, folder: Path) -> None:
    """As inetd does, so that the port is never free in between."""
    command = [shutil.which("sshd") or "sshd", "-i", "-f", str(folder / "sshd_config")]
    env = with_own_accounts(folder)
    with suppress(OSError):
        while True:
            with listener.accept()[0] as peer:
                ends = peer.fileno()
                server = subprocess.Popen(command, stdin=ends, stdout=ends, env=env)
            threading.Thread(target=server.wait, daemon=True).start()


@pytest.fixture(scope="module")
def remote(weft: Any, peer: Any, tmp_path_factory: Any) -> Iterator[tuple[str, dict[str, str]]]:
    """The address of a real sshd, and the environment that reaches it."""
    folder = tmp_path_factory.mktemp("ssh")
    for key in ("host", "user"):
        peer("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM no\n"
    )
    (folder / "known").write_text("lab " + (folder / "host.pub").read_text())
    (folder / "config").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
        f"HostKeyAlias lab\nUserKnownHostsFile {folder}/known\n"
    )
    ssh = script(folder / "ssh", f'#!/bin/sh\nexec ssh -F {folder}/config "$@"\n')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener, folder), daemon=True).start()
        address = f"ssh://{getpass.getuser()}@127.0.0.1:{listener.getsockname()[1]}"
        yield address, {"WEFT_SSH": ssh, "WEFT_REMOTE": str(weft.path)}
        listener.shutdown(socket.SHUT_RDWR)


def test_ssh(weft: Any, program: Path, remote: Any, tmp_path: Path) -> None:
    address, env = remote
    odd = f"a b'c\"d\\e!\n$(touch {tmp_path}/hit);`id`*"
    text = f'printf %s "$1" >{tmp_path}/word; printf "\\033[2Jhello\\n"; {program} calls 9'
    done = weft.run("syscalls", "--json", address, "--", "sh", "-c", text, "sh", odd, env=env)
    assert counts(json.loads(done.out))["getppid"] >= 9
    assert (tmp_path / "word").read_text() == odd
    assert not (tmp_path / "hit").exists()
    assert "127.0.0.1: " in done.err
    assert "[2Jhello" in done.err
    assert "\033" not in done.err


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL, 0], ids=["ctrl-c", "kill", "cut"])
def test_no_recorder_stays_there(
    weft: Any, program: Path, remote: Any, tmp_path: Path, end: int
) -> None:
    check_nothing_is_left(weft, tmp_path, remote[0], end, remote[1])


def test_weft_is_missing_there(weft: Any, remote: Any) -> None:
    env = {**remote[1], "WEFT_REMOTE": "/no/such/weft"}
    errors = weft.run("print", remote[0], "--", "true", env=env, status=1).err
    assert "127.0.0.1: " in errors
    assert "install Weft there" in errors


@pytest.fixture
def fake(tmp_path: Path) -> dict[str, str]:
    """An ssh that connects to nothing, and logs its arguments."""
    text = f"""#!{sys.executable}
import json, sys
open("{tmp_path}/log", "w").write(json.dumps(sys.argv[1:]))
print("no route", file=sys.stderr)
sys.exit(255)
"""
    return {"WEFT_SSH": script(tmp_path / "ssh", text)}


def test_a_second_ctrl_c_names_what_was_watched(weft: Any, tmp_path: Path) -> None:
    (tmp_path / "events").write_bytes(line(1, "tick: n=1"))
    stubborn = f"trap '' INT TERM; cat {tmp_path}/events; while kill -0 $PPID; do sleep 0.1; done"
    env = {"WEFT_SSH": script(tmp_path / "ssh", f"#!/bin/sh\n{stubborn}\n")}
    command = ("print", "--json", "--save", tmp_path / "kept", "ssh://box.invalid")
    with watching(tmp_path, weft.path, *command, env=env) as it:
        eventually(it.events)
        eventually(lambda: it.process.send_signal(signal.SIGINT) or it.process.poll())
    (parts,) = tmp_path.glob("kept.parts-*")
    assert it.text("err") == f"weft: what was watched stays in {parts}\n"
    assert len(weft.events(*parts.iterdir())) == 1


def test_a_flood_of_messages_is_counted(weft: Any, tmp_path: Path) -> None:
    (tmp_path / "said").write_text("noise\n" * 20_000)
    (tmp_path / "events").write_bytes(line(1, "tick: n=1"))
    ssh = script(tmp_path / "ssh", f"#!/bin/sh\ncd {tmp_path}; cat said >&2; cat events\n")
    errors = weft.run("print", "ssh://box.invalid", env={"WEFT_SSH": ssh}).err
    dropped = re.findall(r"(\d+) messages? came too fast", errors)
    assert errors.count("noise") + sum(map(int, dropped)) == 20_000


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("box.invalid", ["--", "box.invalid"]),
        ("me@box.invalid:2222/", ["-l", "me", "-p", "2222", "--", "box.invalid"]),
        ("[::1]:22", ["-p", "22", "--", "::1"]),
    ],
)
def test_sshs_arguments(weft: Any, fake: Any, tmp_path: Path, place: str, words: list[str]) -> None:
    errors = weft.run("print", f"ssh://{place}", env=fake, status=1).err
    assert errors == f"weft: {words[-1]}: no route\n"
    command = "exec 'weft' record -o - --watched -a"
    assert json.loads((tmp_path / "log").read_text()) == ["-T", *words, command]


@pytest.mark.parametrize(
    "place",
    [
        *("", "-oProxyCommand=x", "me@-v", "-v@box", "@box", "me@", "a b", "a;b", "a\nb", "a%h"),
        *("$(x)", "`x`@box", "box:-1", "box:", "box:65536", "box/path", "[-v]", "[::1]x", "[::1"),
    ],
)
def test_hostile_names(weft: Any, fake: Any, tmp_path: Path, place: str) -> None:
    assert "[USER@]HOST" in weft.run("print", f"ssh://{place}", env=fake, status=2).err
    assert not (tmp_path / "log").exists()
