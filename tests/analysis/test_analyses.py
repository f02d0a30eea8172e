"""sched, syscalls, irqs, io and vcpus, against the lab's truths and against stories."""

import csv
import io

import pytest
from story import START, US, Story, at, by, seconds, truths

TRACERS = ["perf.data", "trace.dat", "lttng"]
EACH_AND_ALL = [*([tracer] for tracer in TRACERS), TRACERS]


def tid_of(lab, name):
    return by("name", truths("thread", lab / "sched/truth.txt"))[name]["tid"]


@pytest.mark.parametrize("tracers", EACH_AND_ALL)
def test_the_clients_calls(weft, lab, tracers):
    paths = [lab / "sched" / tracer for tracer in tracers]
    rows = by("key", weft.json("syscalls", "-t", tid_of(lab, "shop-client"), *paths)["rows"])
    assert [rows[name]["count"] for name in ("getppid", "clock_nanosleep")] == [137, 10]
    assert rows["openat"]["errors"] == 10
    rows = weft.json("syscalls", "--comm", "shop-client", "--by", "name,error", *paths)["rows"]
    assert [r["count"] for r in rows if (r["key"], r["error"]) == ("openat", "ENOENT")] == [10]


def test_a_filter_sees_both_ends_of_a_call(weft, lab):
    wanted = "name == sys_enter_openat && ret < 0"
    rows = weft.json("syscalls", "-t", 247, "--filter", wanted, lab / "sched/lttng")["rows"]
    assert [(row["key"], row["count"]) for row in rows] == [("openat", 10)]


@pytest.mark.parametrize("tracers", EACH_AND_ALL)
def test_the_tracers_agree_on_run_time(weft, lab, tracers):
    paths = [lab / "sched" / tracer for tracer in tracers]
    rows = by("comm", weft.json("sched", "--comm", "shop-*", *paths)["rows"])
    reference = by("comm", weft.json("sched", "--comm", "shop-*", lab / "sched/perf.data")["rows"])
    assert len(rows) == 5
    for name, row in rows.items():
        assert row["run_ns"] == pytest.approx(reference[name]["run_ns"], rel=0.03)
        assert row["switches"] == reference[name]["switches"]


def test_the_hog_burned_what_it_says(weft, lab):
    (hog,) = truths("hog", lab / "sched/truth.txt")
    window = "--begin", seconds(hog["begin_ns"]), "--end", seconds(hog["end_ns"])
    (row,) = weft.json("sched", *window, "--comm", "shop-hog", lab / "sched/trace.dat")["rows"]
    assert row["run_ns"] == pytest.approx(hog["cpu_ns"], rel=0.05)
    assert row["run_ns"] + row["wait_ns"] == hog["end_ns"] - hog["begin_ns"]


def test_it_says_which_source_it_used(weft, lab):
    done = weft.run("sched", lab / "sched/perf.data", lab / "sched/trace.dat")
    assert "trace.dat: where both have scheduler events, those of" in done.err


@pytest.mark.parametrize("tracers", EACH_AND_ALL)
def test_the_eight_direct_writes(weft, lab, tracers):
    paths = [lab / "sched" / tracer for tracer in tracers]
    (row,) = weft.json("io", "--filter", "nr_sector == 128 && comm == shop-disk", *paths)["rows"]
    assert (row["direction"], row["count"], row["bytes"]) == ("write", 8, 8 * 65536)


def test_queue_and_service_time(weft, tmp_path):
    story = Story()
    story.block(0, "insert", "WS", 64, 16)
    story.block(5, "issue", "R", 64, 8)
    story.block(10, "issue", "WS", 64, 16)
    story.block(20, "requeue", "WS", 64, 16)
    story.block(21, "insert", "WS", 64, 16)
    story.block(30, "issue", "WS", 64, 16)
    story.block(45, "complete", "R", 64, 8)
    story.block(50, "complete", "WS", 64, 8)
    story.block(100, "complete", "WS", 72, 8)
    story.block(110, "issue", "FF", 0, 0)
    story.block(117, "complete", "FF", 2**64 - 1, 0)
    story.block(118, "complete", "WS", 0, 0)
    rows = weft.json("io", story.save(tmp_path / "story.txt"))["rows"]
    assert [(r["key"], r["count"], r["queue_ns"], r["service_ns"], r["bytes"]) for r in rows] == [
        ("8:16 write", 1, 30 * US, 70 * US, 8192),
        ("8:16 read", 1, None, 40 * US, 4096),
        ("8:16 flush", 1, None, 7 * US, 0),
    ]


@pytest.mark.parametrize("tracer", TRACERS)
def test_every_interrupt_that_ended_is_counted(weft, lab, tracer):
    path = lab / "sched" / tracer
    counts = {r["kind"]: r["count"] for r in weft.json("irqs", "--by", "kind", path)["rows"]}
    for kind, event in ("irq", "irq_handler_exit"), ("softirq", "softirq_exit"):
        assert counts[kind] == pytest.approx(weft.json("info", "-e", event, path)["events"], abs=1)


def test_a_softirqs_delay_and_its_own_time(weft, tmp_path):
    story = Story()
    story.event(0, 0, "softirq_raise: vec=3 [action=NET_RX]")
    story.event(5, 0, "softirq_raise: vec=3 [action=NET_RX]")
    story.event(40, 0, "softirq_entry: vec=3 [action=NET_RX]")
    story.event(50, 0, "irq_handler_entry: irq=24 name=eth0")
    story.event(57, 0, "irq_handler_exit: irq=24 ret=handled")
    story.event(70, 0, "softirq_exit: vec=3 [action=NET_RX]")
    result = weft.json("irqs", "--threshold", "35us", story.save(tmp_path / "story.txt"))
    assert [(r["key"], r["total_ns"], r["self_ns"], r["max_delay_ns"]) for r in result["rows"]] == [
        ("NET_RX", 30 * US, 23 * US, 40 * US),
        ("eth0 (24)", 7 * US, 7 * US, None),
    ]
    assert [it["key"] for it in result["slow"]] == ["NET_RX"]


@pytest.mark.parametrize("tracer", ["host.dat", "host.perf.data", "host-lttng"])
def test_the_thief_of_a_vcpu(weft, lab, tracer):
    (row,) = weft.json("vcpus", lab / "host-guest/mono" / tracer)["rows"]
    assert (row["preempted_by"][0]["name"], row["preempted_by"][0]["tid"]) == ("cpu-thief", 330)
    assert 100e6 <= row["max_wait_ns"] <= row["preempted_by"][0]["total_ns"] <= 120e6


def test_a_halt_ends_at_its_wakeup_and_thieves_are_told_apart(weft, tmp_path):
    story = Story({10: "CPU 0/KVM", 20: "CPU 0/KVM", 21: "CPU 1/KVM"})
    story.switch(0, 0, 10)
    story.vm_entry(0, 0)
    story.vm_exit(90, 0, "HLT")
    story.switch(100, 0, 20)
    story.wake(400, 0, 10)
    story.switch(600, 0, 21, "R")
    story.switch(700, 0, 10, "R")
    story.vm_entry(705, 0)
    story.event(800, 0, "tick: n=1")
    path = story.save(tmp_path / "story.txt")
    result = weft.json("vcpus", "--tid", 10, "--threshold", "250us", path)
    (row,) = result["rows"]
    times = [row[key] // US for key in ("running_ns", "polling_ns", "idle_ns", "wakeup_wait_ns")]
    assert times == [200, 15, 300, 300]
    assert [(it["tid"], it["vcpu"], it["total_ns"]) for it in row["preempted_by"]] == [
        (20, 0, 200 * US),
        (21, 1, 100 * US),
    ]
    assert [(it["time_ns"], it["after"]) for it in result["slow"]] == [
        (START + 400 * US, "wake-up")
    ]


@pytest.mark.parametrize("analysis", ["sched", "vcpus"])
def test_a_migration_before_the_window_is_not_counted(weft, tmp_path, analysis):
    story = Story({10: "CPU 0/KVM"})
    story.switch(0, 0, 10)
    story.switch(100, 0, 0)
    story.switch(200, 1, 10)
    story.switch(400, 1, 0)
    path = story.save(tmp_path / "story.txt")
    for begin, migrations in (150, 1), (300, 0):
        (row,) = weft.json(analysis, "--tid", 10, "--begin", at(begin), path)["rows"]
        assert row["migrations"] == migrations


@pytest.mark.parametrize("folder", ["credit2-weights", "credit1-cap"])
def test_xen_run_time_is_xens_own(weft, lab, folder):
    before, after = (
        dict(
            map(str.split, (lab / "xen" / folder / f"cputime-{when}.txt").read_text().splitlines())
        )
        for when in ("before", "after")
    )
    rows = by("key", weft.json("vcpus", lab / "xen" / folder / "trace.xen.zst")["rows"])
    for vcpu in after:
        counted = int(after[vcpu]) - int(before[vcpu])
        assert rows[vcpu]["running_ns"] == pytest.approx(counted, rel=0.02)


def test_xen_thieves_credit_and_hypercalls(weft, lab):
    path = lab / "xen/credit2-weights/trace.xen.zst"
    row = by("key", weft.json("vcpus", path)["rows"])["d1v0"]
    assert [(it["vm"], it["vcpu"]) for it in row["preempted_by"]] == [("d2", 0), ("d0", 1)]
    resets = weft.json("info", "-e", "credit_reset", "--filter", "fields.vcpu == d1v0", path)
    assert row["credit_resets"] == resets["events"] > 0
    path = lab / "xen/all-classes/trace.xen.zst"
    counted = sum(
        it["count"] for it in weft.json("vcpus", path)["hypercalls"] if it["name"] == "iret"
    )
    assert 0 < counted <= weft.json("info", "--filter", "op == iret", path)["events"] < counted + 50


@pytest.mark.parametrize("analysis", ["exits", "vcpus", "sched", "syscalls", "irqs", "io"])
def test_missing_events_come_with_the_commands_that_record_them(weft, lab, analysis):
    done = weft.run(analysis, lab / "formats/perf/callchain.data", status=1)
    assert not done.out
    for command in "perf record", "trace-cmd record", "lttng enable-event":
        assert command in done.err


def test_csv_sort_and_limit(weft, lab):
    path = lab / "sched/perf.data"
    rows = weft.json("sched", path)["rows"]
    assert [row["max_wait_ns"] for row in rows] == sorted(r["max_wait_ns"] for r in rows)[::-1]
    table = list(csv.DictReader(io.StringIO(weft.run("sched", "--csv", path).out)))
    assert [(int(r["tid"]), r["comm"]) for r in table] == [(r["tid"], r["comm"]) for r in rows]
    top = weft.json("sched", "--sort", "run", "--limit", 3, path)["rows"]
    assert top == sorted(rows, key=lambda row: -row["run_ns"])[:3]
    assert f"... and {len(rows) - 40} more" in weft.run("sched", path).out


def test_three_tracers_count_once_whatever_the_event(weft, lab):
    paths = [lab / "kvm-exits" / tracer for tracer in TRACERS]
    assert [it["count"] for it in weft.json("vcpus", *paths)["hypercalls"]] == [30, 10]
    assert weft.json("hist", "-e", "kvm_cpuid", "--field", "rax", *paths)["rows"][0]["count"] == 870
    pair = (
        "--span",
        "sched_waking..sched_switch",
        "--match",
        "pid=next_pid",
        "--begin=93.4",
        "--end=93.9",
    )
    paths = lab / "sched/trace.dat", lab / "sched/perf.data"
    counts = [weft.json("spans", *pair, *some)["rows"][0]["count"] for some in (paths, paths[:1])]
    assert counts[0] == counts[1]


def test_lttngs_numbers_have_the_kernels_names(weft, lab):
    rows = weft.json("exits", "--filter", "exit_reason == io", lab / "kvm-exits/lttng")["rows"]
    assert [(row["key"], row["count"]) for row in rows] == [("io", 720)]
    events = weft.events("--filter", "prev_state == D || vec == RCU", lab / "sched/lttng")
    assert {e["fields"].get("prev_state") or e["fields"]["vec"] for e in events} == {2, 9}
    assert "membarrier" in by("key", weft.json("syscalls", lab / "sched/lttng")["rows"])


def test_vms_in_other_analyses_and_unknown_processes(weft, lab):
    rows = weft.json("sched", "--vm", 233, lab / "kvm-exits/perf.data")["rows"]
    assert sorted(row["tid"] for row in rows) == [237, 238]
    for key in "process", "vm":
        rows = weft.json("exits", "--by", key, lab / "kvm-exits/trace.dat")["rows"]
        assert sorted(row["tid"] for row in rows) == [237, 238, 239]
    assert (
        "none of the chosen events has that vm"
        in weft.run("exits", "--vm", 233, lab / "kvm-exits/trace.dat").err
    )


def test_a_merged_request_leaves_nothing_queued(weft, tmp_path):
    story = Story()
    story.block(0, "insert", "W", 100, 8)
    story.block(10, "issue", "W", 92, 16)
    story.block(20, "complete", "W", 92, 16)
    story.block(60_000_000, "issue", "W", 100, 8)
    story.block(60_000_030, "complete", "W", 100, 8)
    (row,) = weft.json("io", story.save(tmp_path / "story.txt"))["rows"]
    assert (row["queue_ns"], row["total_ns"]) == (10 * US, 50 * US)


def test_what_never_ends_is_listed(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 9)
    story.vm_entry(1, 0)
    story.block(2, "issue", "R", 8, 8)
    story.block(3, "complete", "R", 8, 8)
    story.block(100, "issue", "W", 8, 8)
    story.vm_exit(200, 0, "IO_INSTRUCTION")
    story.switch(210, 0, 0)
    story.event(900_000, 0, "tick: n=1")
    path = story.save(tmp_path / "story.txt")
    for analysis, began in ("io", 100), ("exits", 200):
        (it,) = weft.json(analysis, path)["unfinished"]
        assert (it["time_ns"], it["duration_ns"]) == (START + began * US, (900_000 - began) * US)
    assert [it["kind"] for it in weft.json("report", path)["findings"]] == ["hang", "hang"]
