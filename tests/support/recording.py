"""What the tests of the recorder share. They trace only processes that they start."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("recorded.c")
GETPPID = "syscalls:sys_enter_getppid"


def build(folder, *flags):
    path = folder / "recorded"
    subprocess.run(
        [
            "gcc",
            "-D_GNU_SOURCE",
            "-g",
            "-fno-omit-frame-pointer",
            "-pthread",
            *flags,
            "-o",
            path,
            SOURCE,
        ],
        check=True,
    )
    return path


@pytest.fixture(scope="session")
def program(weft, tmp_path_factory):
    """The program to record. Skips the test where tracing is not permitted."""
    folder = tmp_path_factory.mktemp("program")
    done = weft.run("record", "-o", folder / "trial", "-e", GETPPID, "true", status=(0, 1))
    refusals = ("tracefs is not", "may not read", "cannot record", "need a kernel", "has no event")
    if done.returncode:
        assert any(refusal in done.err for refusal in refusals), done.err
        pytest.skip(done.err)
    return build(folder, "-O1")


@contextmanager
def running(*command, env=None):
    with subprocess.Popen(
        list(map(str, command)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **(env or {})},
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def until_ready(process):
    assert process.stdout.readline() == "ready\n", process.stderr.read()


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process, status=0):
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == status, errors
    return errors


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def counts(result):
    return {row["key"]: row["count"] for row in result["rows"]}
