"""Parts of a true schedule are hidden. All that is still claimed must be true, and most of what is
intact must still be claimed."""

import bisect
import functools
import os
import random
from collections import namedtuple

import pytest
from busy_machine import START_US, Machine

SEEDS = range(int(os.environ.get("WEFT_SEEDS", "4")))
QUERY = """
    SELECT tid, state AS kind, begin_ns, end_ns FROM states WHERE state != 'unknown'
    UNION ALL SELECT tid, 'syscall', begin_ns, end_ns FROM syscalls
    UNION ALL SELECT tid, 'exit', begin_ns, end_ns FROM exits
"""

Claim = namedtuple("Claim", "tid kind begin end")
simulate = functools.cache(Machine)


def micros(ns):
    return ns // 1000 - START_US


def claims_of(weft, path):
    rows = weft.json("sql", QUERY, path, status=(0, 3))["rows"]
    return [Claim(r["tid"], r["kind"], micros(r["begin_ns"]), micros(r["end_ns"])) for r in rows]


def is_true(machine, claim):
    """A state may be known in part. A call or an exit is known whole."""
    intervals = machine.truth[claim.tid, claim.kind]
    index = bisect.bisect(intervals, (claim.begin, float("inf"))) - 1
    if index < 0:
        return False
    if claim.kind in ("syscall", "exit"):
        return intervals[index] == (claim.begin, claim.end)
    return claim.end <= intervals[index][1]


def check(machine, claims, is_intact, share=0.9):
    assert [claim for claim in claims if not is_true(machine, claim)] == []
    truths = [Claim(*key, *it) for key, intervals in machine.truth.items() for it in intervals]
    intact = {it for it in truths if 0 < it.begin < it.end < machine.now and is_intact(it)}
    assert intact and len(intact & set(claims)) >= share * len(intact)


def outside(begin, end):
    return lambda it: it.end < begin or it.begin > end


@pytest.mark.parametrize("seed", SEEDS)
def test_a_whole_recording_loses_nothing(weft, tmp_path, seed):
    machine = simulate(seed)
    path = machine.save(tmp_path / "trace")
    check(machine, claims_of(weft, path), lambda it: True, share=1)
    assert weft.run("sched", path).err == ""


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("tracer", ["ftrace", "perf"])
def test_a_pid_filter(weft, tmp_path, seed, count, tracer):
    """Both keep a thread's own events. ftrace also keeps the switches and wake-ups that name it."""
    machine = simulate(seed)
    tids = {thread.tid for thread in random.Random(seed).sample(machine.threads, count)}

    def keep(line):
        return line.tid in tids or (tracer == "ftrace" and tids.intersection(line.named))

    def is_intact(it):
        return it.tid in tids and (tracer == "ftrace" or it.kind in ("syscall", "exit"))

    path = machine.save(tmp_path / "trace", keep)
    check(machine, claims_of(weft, path), is_intact)
    assert "only some threads were recorded" in weft.run("sched", path).err


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("cpu", [0, 1, 2])
def test_a_missing_cpu(weft, tmp_path, seed, cpu):
    machine = simulate(seed)
    pinned = {thread.tid for thread in machine.threads if thread.is_pinned and thread.cpu != cpu}
    path = machine.save(tmp_path / "trace", lambda line: line.cpu != cpu)
    check(machine, claims_of(weft, path), lambda it: it.tid in pinned, share=0.8)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("where", ["start", "middle", "end"])
@pytest.mark.parametrize("cpus", [{1}, {0, 2}, {0, 1, 2}], ids=str)
def test_a_hole_with_no_notice(weft, tmp_path, seed, where, cpus):
    machine, rng = simulate(seed), random.Random(seed)
    begin = -1 if where == "start" else rng.randrange(100_000, 300_000)
    end = machine.now + 1 if where == "end" else begin + rng.randrange(50_000, 200_000)
    path = machine.save(
        tmp_path / "trace", lambda it: it.cpu not in cpus or not begin < it.us < end
    )
    check(machine, claims_of(weft, path), outside(begin, end), share=0.8)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("hidden", "kinds"),
    [
        ("sched_waking sched_wakeup", "running syscall exit"),
        ("sched_waking", "running waiting blocked syscall exit"),
        ("sched_wakeup sched_migrate_task", "running waiting blocked syscall exit"),
        ("sched_switch", "syscall exit"),
        ("sys_exit kvm_entry", "running waiting blocked"),
    ],
)
def test_a_missing_kind_of_event(weft, tmp_path, seed, hidden, kinds):
    machine = simulate(seed)
    path = machine.save(tmp_path / "trace", lambda line: line.name not in hidden.split())
    check(machine, claims_of(weft, path), lambda it: it.kind in kinds.split())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cut_file(weft, tmp_path, seed):
    machine = simulate(seed)
    path = machine.save(tmp_path / "trace")
    text = path.read_text()
    path.write_text(text[: random.Random(seed).randrange(len(text) // 3, len(text))])
    last = machine.lines[path.read_text().count("\n") - 2].us
    check(machine, claims_of(weft, path), lambda it: it.end < last)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("options", "is_intact"),
    [
        (["--tid", "103,105"], lambda it: it.tid in (103, 105) and it.kind in ("syscall", "exit")),
        (["--cpu", "0,1"], lambda it: it.tid in (100, 101) and it.kind == "running"),
        (["--filter", 'name != "sched_switch" || prev_state == 1'], lambda it: it.kind == "exit"),
        (["--filter", "cpu != 1 || tid == 101"], lambda it: False),
    ],
    ids=["threads", "CPUs", "a field", "a mixture"],
)
def test_a_filtered_merge(weft, tmp_path, seed, options, is_intact):
    machine = simulate(seed)
    weft.run("merge", "-o", tmp_path / "merged", *options, machine.save(tmp_path / "trace"))
    claims = claims_of(weft, tmp_path / "merged")
    assert [claim for claim in claims if not is_true(machine, claim)] == []
    if "cpu != 1" not in options[1]:
        check(machine, claims, is_intact)
    assert "none lost" not in weft.run("report", tmp_path / "merged").out


def test_a_gap_far_into_a_large_trace_is_known_from_its_start(weft, tmp_path):
    """An analysis looks ahead only through the first events, and must then start again."""
    machine = simulate(0, length_us=8_000_000)
    begin, end = 7_000_000, 7_400_000
    assert sum(line.us < begin for line in machine.lines) > 40_000
    path = machine.save(tmp_path / "trace", lambda it: it.cpu != 1 or not begin < it.us < end)
    done = weft.run("sched", "--threshold", "1ns", "--csv", "--only-slow", path)
    assert done.err.count("events are missing in 1 place") == 1
    slow = weft.json("sched", "--threshold", "1ns", path)["slow"]
    ends = [(it["tid"], it["time_ns"], it["time_ns"] + it["duration_ns"]) for it in slow]
    claims = [Claim(tid, "waiting", micros(a), micros(b)) for tid, a, b in ends]
    check(machine, claims, lambda it: it.kind == "waiting" and it.end - it.begin > 1)
    assert not [claim for claim in claims if begin < claim.end < end]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("hidden", ["wake-ups", "a hole", "other threads"])
def test_known_and_unknown_time_bound_the_true_wait(weft, tmp_path, seed, hidden):
    machine = simulate(seed)
    keep = {
        "wake-ups": lambda line: "sched_wak" not in line.name,
        "a hole": lambda line: line.cpu != 1 or not 200_000 < line.us < 300_000,
        "other threads": lambda line: line.tid in (104, 105),
    }[hidden]
    path = machine.save(tmp_path / "trace", keep)
    window = 100_000, 500_000
    bounds = [
        f"--{key}={(START_US + us) / 1e6}" for key, us in zip(("begin", "end"), window, strict=True)
    ]
    rows = weft.json("sched", *bounds, path)["rows"]
    assert len(rows) >= 2
    for row in rows:
        waits = machine.truth[row["tid"], "waiting"]
        true = 1000 * sum(max(0, min(b, window[1]) - max(a, window[0])) for a, b in waits)
        assert row["wait_ns"] <= true <= row["wait_ns"] + row["unknown_ns"]
    table = weft.run("sched", *bounds, path).out
    assert "Unknown" in table and ">= " in table
