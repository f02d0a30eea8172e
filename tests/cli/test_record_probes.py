"""weft record --probe, in programs. The kernel's probes are tried in tests/lab."""

import os
import platform
import signal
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
