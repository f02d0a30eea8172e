"""weft record --probe, in programs. The kernel's probes are tried in tests/lab."""

import os
import platform
import signal
import subprocess
from pathlib import Path

import pytest
from recording import SOURCE, build, finish, program, running, until_ready

__all__ = ["program"]

DEFINITIONS = Path("/sys/kernel/tracing/uprobe_events")

pytestmark = pytest.mark.skipif(
    not os.access(DEFINITIONS, os.W_OK) or platform.machine() != "x86_64",
    reason=f"these need x86-64, and leave to write {DEFINITIONS}",
)


def values(events, name, *keys):
    return [tuple(e["fields"][key] for key in keys) for e in events if e["name"] == name]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_functions_lines_and_markers(weft, program, tmp_path, level):
    path = build(tmp_path, level)
    lines = SOURCE.read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "that is probed" in text)
    probes = ["scale number factor first=arg1:s32", "scale%return", f"recorded.c:{line} product"]
    options = [f"--probe={path}:{probe}" for probe in (*probes, "%shop:sale")]
    weft.run("record", "-o", tmp_path / "out", *options, path, "probed", 5)
    events = weft.events(tmp_path / "out")
    entries = values(events, "probe_recorded:scale", "number", "factor", "first")
    assert entries == [(-i, 3, -i) for i in range(5)]
    products = [(-3 * i,) for i in range(5)]
    assert values(events, "probe_recorded:scale__return", "ret") == products
    assert values(events, f"probe_recorded:recorded_L{line}", "product") == products
    sales = values(events, "sdt_shop:sale", "arg1", "arg2", "arg3")
    assert sales == [(-i, 100 + i, -7) for i in range(5)]
    assert weft.json("spans", "--span", "scale..scale__return", tmp_path / "out")["rows"][0][
        "count"
    ] == len(entries)
    assert str(path) not in DEFINITIONS.read_text()


RETURNS = r"""
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noipa))
#ifdef __cplusplus
#define FAIL() throw 1
#define CATCH(call) try { call; } catch (int) {}
extern "C" {
#else
#define FAIL() return -1
#define CATCH(call) call
#endif
volatile int sink;
APART int twice(int n) { return 2 * n; }
APART __attribute__((cold)) int seldom(int n) { return n + 100; }
APART int throws(int n) { if (n == 2) FAIL(); return n; }
APART int catches(int n) { int got = -1; CATCH(got = throws(n)); return got + 10; }
APART int splits(int n) { if (n == 3) return seldom(n) + 1; return twice(n) + 1; }
APART int tail(int n) { return twice(n + 1); }
int (*volatile pointer)(int) = twice;
APART int indirect(int n) { return pointer(n + 1); }
APART void empty(void) {}
APART int chooses(int n)
{
    switch (n) {
    case 0: sink = 7; return sink;
    case 1: sink *= 3; return 11;
    case 2: sink += 5; return 13;
    case 5: sink ^= 9; return 23;
    case 4: sink <<= 2; return 19;
    default: return 17;
    }
}
#ifdef __cplusplus
}
#endif
int main()
{
    for (int n = 0; n < 4; n++) {
        sink = catches(n) + splits(n) + tail(n) + indirect(n) + chooses(n);
        empty();
    }
    puts("survived");
}
"""


def build_returns(folder, compiler, *flags):
    source = folder / ("shop.cpp" if compiler == "g++" else "shop.c")
    source.write_text(RETURNS)
    subprocess.run([compiler, *flags, "-o", folder / "shop", source], check=True)
    return folder / "shop"


def record_returns(weft, path, *probes):
    options = [f"--probe={path}:{probe}" for probe in probes]
    assert "survived" in weft.run("record", "-o", path.with_name("out"), *options, path).out
    return weft.events(path.with_name("out"))


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g -fno-pie -no-pie", "-O2 -s -rdynamic"])
def test_returns_leave_exceptions_alone(weft, program, tmp_path, flags):
    results = {
        "throws": [0, 1, 3],
        "catches": [10, 11, 9, 13],
        "splits": [1, 3, 5, 104],
        "chooses": [7, 11, 13, 17],
    }
    if "-s" in flags.split():
        del results["chooses"]  # It returns in its cold part, which then looks like a function.
    probes = [f"{name}%return ret=$retval:s32" for name in results]
    path = build_returns(tmp_path, "g++", *flags.split())
    events = record_returns(weft, path, *probes, "empty", "empty%return")
    for name, wanted in results.items():
        assert values(events, f"probe_shop:{name}__return", "ret") == [(n,) for n in wanted]
    empties = [event["name"] for event in events if "empty" in event["name"]]
    assert empties == ["probe_shop:empty", "probe_shop:empty__return"] * 4


@pytest.mark.parametrize("name", ["tail", "indirect"])
def test_tail_calls(weft, program, tmp_path, name):
    """Only in a program that cannot unwind its stack is the kernel's return probe safe."""
    events = record_returns(weft, build_returns(tmp_path, "gcc", "-O2", "-g"), f"{name}%return")
    assert values(events, f"probe_shop:{name}__return", "ret") == [(2,), (4,), (6,), (8,)]
    for build_options in (["g++"], ["gcc", "-shared", "-fPIC"]):
        path = build_returns(tmp_path, *build_options, "-O2")
        options = ("-fo", tmp_path / "out", f"--probe={path}:{name}%return")
        assert "tail call" in weft.run("record", *options, "true", status=1).err


def test_stale_probes_are_removed(weft, program, tmp_path):
    options = ("-fo", tmp_path / "out", "--probe", f"{program}:scale", program)
    with running(weft.path, "record", *options, "wait", 0) as recorder:
        until_ready(recorder)
        group = f"_{recorder.pid}/"
        assert group in DEFINITIONS.read_text()
        recorder.kill()
        finish(recorder, -signal.SIGKILL)
    weft.run("record", *options)
    assert group not in DEFINITIONS.read_text()


def test_refusals(weft, program, tmp_path):
    for probe, status, message in [
        ("scael", 1, 'did you mean "scale"'),
        ("scale nothing", 1, 'no variable "nothing"'),
        ("scale unused", 1, "neither an integer"),
        ("scale%return number", 2, "probe the entry too"),
        ("recorded.c:2", 1, "no statement"),
        ("%shop:refund", 1, "it has shop:sale"),
    ]:
        options = ("-o", tmp_path / "out", "--probe", f"{program}:{probe}")
        assert message in weft.run("record", *options, "true", status=status).err
