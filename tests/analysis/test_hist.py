"""weft hist: bar charts of fields and of durations."""

import math
import random
from collections import Counter

import pytest

TRACERS = ["perf.data", "trace.dat", "lttng"]
STATS = ["count", "total_ns", "min_ns", "max_ns", "mean_ns", "p50_ns", "p99_ns"]


def rows(weft, *args):
    return {row["key"]: row for row in weft.json("hist", *args)["rows"]}


def log(tmp_path, values):
    path = tmp_path / "log.csv"
    lines = [f"{n},e,{value},{'ab'[n % 2]}\n" for n, value in enumerate(values)]
    path.write_text("time_ns,event,x,side\n" + "".join(lines))
    return path


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("option", ["--syscall", "--span"])
def test_the_latency_of_read_is_that_of_syscalls(weft, lab, tracer, option):
    path = lab / "sched" / tracer
    [expected] = [r for r in weft.json("syscalls", "--hist", path)["rows"] if r["key"] == "read"]
    [row] = rows(weft, option, "read", path).values()
    assert [row[key] for key in STATS] == [expected[key] for key in STATS]
    assert [(b["low_ns"], b["high_ns"], b["count"]) for b in row["buckets"] if b["count"]] == [
        (b["low_ns"], b["high_ns"], b["count"]) for b in expected["histogram"] if b["count"]
    ]


@pytest.mark.parametrize("tracers", [*([name] for name in TRACERS), TRACERS])
def test_planted_calls_under_every_tracer(weft, lab, tracers):
    paths = [lab / "sched" / name for name in tracers]
    assert rows(weft, "--syscall", "getppid", "--by", "comm", *paths)["shop-client"]["count"] == 137
    opens = rows(weft, "--syscall", "openat", "--field", "ret", "--tid", 247, *paths)["openat"]
    assert opens["buckets"][0] == {"value": None, "low": -2, "high": -1, "count": 10}
    writes = rows(weft, "-e", "block_rq_issue", "--field", "bytes", "--by", "comm", *paths)
    assert sum(b["count"] for b in writes["shop-disk"]["buckets"] if b["low"] == 65536) == 8


def test_a_key_may_come_from_either_end(weft, lab):
    path = lab / "sched/lttng"
    expected = Counter(
        str(event["fields"]["fd"])
        for event in weft.events("-e", "syscall_entry_read", "--tid", 247, path)
    )
    found = rows(weft, "--syscall", "read", "--by", "fd", "--tid", 247, path)
    assert {key: row["count"] for key, row in found.items()} == expected
    assert rows(weft, "--syscall", "openat", "--by", "ret", "--tid", 247, path)["-2"]["count"] == 10
    assert rows(weft, "--span", "request", "--by", "comm,id", path)["shop-client 6"]["min_ns"] > 6e7


def test_a_linear_chart_of_a_span(weft, lab):
    options = "--span", "request", "--linear", "10ms", lab / "sched/lttng"
    assert [b["count"] for b in rows(weft, *options)["request"]["buckets"]] == [9, 0, 0, 0, 0, 0, 1]
    assert "60.0 ms  70.0 ms      1  ####" in weft.run("hist", *options).out
    assert len(weft.json("hist", "--threshold", "9ms", *options)["slow"]) == 1


@pytest.mark.parametrize("size", [40, 3000])
@pytest.mark.parametrize("options", [(), ("--linear", "100")])
@pytest.mark.parametrize("scale", [1, 0.001])
def test_random_values_of_either_sign(weft, tmp_path, size, options, scale):
    chance = random.Random(size)
    values = [chance.choice([-1, 1, 1]) * int(2 ** chance.uniform(-1, 12)) for _ in range(size)]
    values = [round(value * scale, 3) for value in values]
    row = rows(weft, "--field", "x", *options, log(tmp_path, values))["x"]
    values.sort()
    assert (row["count"], row["min_ns"], row["max_ns"]) == (size, values[0], values[-1])
    assert row["total_ns"] == pytest.approx(sum(values))
    for percent in 50, 99:
        exact = values[math.ceil(size * percent / 100) - 1]
        assert row[f"p{percent}_ns"] == pytest.approx(exact, rel=0.008)
    assert sum(bar["count"] for bar in row["buckets"]) == size
    for bar in row["buckets"]:
        assert bar["count"] == sum(bar["low"] <= value < bar["high"] for value in values)


def test_the_ends_of_the_range(weft, tmp_path):
    for value in -(2**63), 2**63 - 1, 2**64 - 1:
        for options in (), ("--linear", "1"):
            row = rows(weft, "--field", "x", *options, log(tmp_path, [value, 0]))["x"]
            assert row["total_ns"] == pytest.approx(value)
            assert [bar["count"] for bar in row["buckets"]] == [1, 1]


def test_text_and_labels_are_counted_by_name(weft, lab, tmp_path):
    row = rows(weft, "--field", "x", log(tmp_path, ["miss", "hit", "hit"]))["x"]
    assert [(bar["value"], bar["count"]) for bar in row["buckets"]] == [("hit", 2), ("miss", 1)]
    assert row["p50_ns"] is None
    path = lab / "sched/perf.data"
    states = Counter(e["labels"]["prev_state"] for e in weft.events("-e", "sched_switch", path))
    bars = rows(weft, "--field", "prev_state", path)["prev_state"]["buckets"]
    assert {bar["value"]: bar["count"] for bar in bars} == states


def test_intervals_keys_and_filters(weft, tmp_path):
    options = "--field", "x", "--by", "side", "--interval", "4ns", "--filter", "x != 5"
    found = weft.json("hist", *options, log(tmp_path, range(8)))["rows"]
    assert sorted((row["begin_ns"], row["key"], row["total_ns"]) for row in found) == [
        (0, "a", 2),
        (0, "b", 4),
        (4, "a", 10),
        (4, "b", 7),
    ]


def test_a_key_that_never_repeats_is_refused(weft, tmp_path):
    path = log(tmp_path, range(21_000))
    assert "another --by" in weft.run("hist", "--field", "x", "--by", "x", path, status=1).err


@pytest.mark.parametrize(
    "options, status, words",
    [
        ((), 2, "--syscall NAME"),
        (("--field", "prev_stat"), 2, 'did you mean "prev_state"?'),
        (("--field", "args"), 2, "not one number"),
        (("--syscall", "getpppid"), 1, 'did you mean "getppid"?'),
        (("--syscall", "read", "--by", "nothing"), 2, "--by: no event has"),
        (("--syscall", "read", "--linear", "5"), 2, "a duration"),
        (("--field", "ret", "--linear", "0"), 2, "above zero"),
        (("--syscall", "read", "--field", "next_pid"), 1, "no end of a span"),
    ],
)
def test_mistakes_are_explained(weft, lab, options, status, words):
    assert words in weft.run("hist", *options, lab / "sched/perf.data", status=status).err


def test_missing_system_calls_say_what_to_record(weft, tmp_path):
    done = weft.run("hist", "--syscall", "read", log(tmp_path, [1]), status=1)
    assert "raw_syscalls" in done.err
