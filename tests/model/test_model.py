"""Threads and their states, in stories whose answers are known exactly."""

import json
import random
import shutil
from collections import Counter

import pytest
from story import START, US, Story, at, by


@pytest.fixture
def sched(weft, tmp_path):
    def run(story, *args):
        return weft.json("sched", story.save(tmp_path / "story.txt"), *args)["rows"]

    return run


def two_threads():
    story = Story()
    story.switch(0, 0, 1)
    story.wake(10, 0, 2)
    story.switch(30, 0, 2, "R+")
    story.switch(100, 0, 1, "D")
    story.switch(150, 0, 0)
    story.event(200, 0, "tick: n=1")
    return story


def test_running_and_both_kinds_of_wait(sched):
    rows = by("tid", sched(two_threads()))
    assert [rows[1][key] for key in ("run_ns", "wait_ns", "switches", "preemptions")] == [
        80 * US,
        70 * US,
        2,
        1,
    ]
    assert (rows[2]["run_ns"], rows[2]["max_wait_ns"]) == (70 * US, 20 * US)
    assert rows[2]["max_wait_at_ns"] == START + 10 * US
    assert 0 not in rows


def test_a_window_clips_intervals(sched):
    rows = by("tid", sched(two_threads(), "--begin", at(20), "--for", "30us"))
    assert (rows[1]["run_ns"], rows[1]["wait_ns"]) == (10 * US, 20 * US)
    assert (rows[2]["run_ns"], rows[2]["wait_ns"]) == (20 * US, 10 * US)


def test_a_series_splits_time_between_its_intervals(sched):
    rows = sched(two_threads(), "--by", "cpu", "--interval", "60us")
    assert [(row["begin_ns"] - START, row["run_ns"], row["idle_ns"]) for row in rows] == [
        (0, 60 * US, 0),
        (60 * US, 60 * US, 0),
        (120 * US, 30 * US, 30 * US),
        (180 * US, 0, 20 * US),
    ]


def test_the_first_thread_ran_since_its_cpu_was_first_seen(sched):
    story = Story()
    story.running = {0: 5, 1: 6}
    story.event(0, 0, "tick: n=1")
    story.event(10, 1, "tick: n=2")
    story.switch(40, 0, 0)
    story.event(100, 0, "tick: n=3")
    rows = by("tid", sched(story))
    assert (rows[5]["run_ns"], rows[6]["run_ns"]) == (40 * US, 90 * US)


def test_a_reused_id_is_another_thread(sched):
    story = Story({1: "parent", 2: "first"})
    story.switch(0, 0, 2)
    story.switch(10, 0, 1, "Z")
    story.names[2] = "second"
    story.fork(20, 0, 2)
    story.wake(25, 0, 2)
    story.switch(30, 0, 2)
    story.switch(70, 0, 0)
    rows = [(row["comm"], row["run_ns"]) for row in sched(story) if row["tid"] == 2]
    assert sorted(rows) == [("first", 10 * US), ("second", 40 * US)]


def test_a_row_has_the_last_name(sched):
    story = two_threads()
    story.names[1] = "renamed"
    story.switch(300, 0, 1)
    story.switch(310, 0, 0)
    assert by("tid", sched(story))[1]["comm"] == "renamed"
    assert by("comm", sched(story, "--by", "comm"))["renamed"]["run_ns"] == 90 * US


def test_no_wait_is_invented_across_a_loss(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 1)
    story.switch(0, 1, 3)
    story.wake(10, 0, 2, target=1)
    story.event(20, 1, "tick: n=1")
    story.lose(1)
    story.switch(5000, 1, 2, previous=4)
    story.switch(5010, 1, 0)
    story.switch(6000, 0, 0)
    path = story.save(tmp_path / "story.txt")
    result = weft.json("sched", path)
    rows = by("tid", result["rows"])
    assert (rows[2]["wait_ns"], rows[2]["run_ns"]) == (0, 10 * US)
    assert rows[3]["run_ns"] == 20 * US
    assert rows[1]["run_ns"] == 6000 * US, "its own CPU lost nothing"
    assert result["lost"] == 10
    assert "lost 10 events" in weft.run("sched", path).err


def test_a_call_survives_a_loss_only_if_it_stayed_clear_of_it(weft, tmp_path):
    story = Story()
    for cpu in 0, 1:
        story.switch(0, cpu, cpu + 1)
        story.enter(10, cpu, ("read", "write")[cpu])
    story.lose(1)
    story.leave(900, 1, "write")
    story.leave(1000, 0, "read")
    rows = weft.json("syscalls", story.save(tmp_path / "story.txt"))["rows"]
    assert [(row["key"], row["total_ns"]) for row in rows] == [("read", 990 * US)]


def test_a_contradiction_is_counted_and_not_timed(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 1)
    story.switch(500, 0, 0, previous=2)
    path = story.save(tmp_path / "story.txt")
    assert by("tid", weft.json("sched", path)["rows"]).get(1, {"run_ns": 0})["run_ns"] == 0
    assert "events are missing in 1 place" in weft.run("sched", path).err


def test_a_tracepoint_recorded_twice_counts_once(sched):
    story = two_threads()
    once = sched(story)
    story.lines = [line for line in story.lines for _ in range(2)]
    assert sched(story) == once


def test_recordings_that_follow_each_other_are_all_used(weft, tmp_path):
    paths = []
    for start in 0, 1000:
        story = Story()
        story.switch(start, 0, 1)
        story.wake(start + 40, 0, 2)
        story.event(start + 50, 0, "tick: n=1")
        paths.append(story.save(tmp_path / f"{start}.txt"))
    same = [f"--machine-of={path.name}=box" for path in paths]
    rows = by("tid", weft.json("sched", *paths, *same, "--offset", "1000.txt=0")["rows"])
    assert (rows[1]["run_ns"], rows[2]["wait_ns"]) == (100 * US, 20 * US)


@pytest.mark.parametrize("seed", range(4))
def test_random_schedules_add_up(sched, seed):
    chance = random.Random(seed)
    story, cpus, asleep = Story(), range(3), set(range(1, 12))
    waiting, began, run, wait = {}, {}, Counter(), Counter()
    for cpu in cpus:
        story.switch(0, cpu, 0, previous=99 + cpu)
    for us in range(1, 3000):
        cpu = chance.choice(cpus)
        if asleep and chance.random() < 0.4:
            tid = chance.choice(sorted(asleep))
            asleep.remove(tid)
            waiting[tid] = us
            story.wake(us, cpu, tid, chance.choice(cpus))
            continue
        old, new = story.running[cpu], chance.choice([0, *sorted(waiting)])
        if old == new:
            continue
        state = chance.choice(["S", "D", "R", "R+", "I"])
        story.switch(us, cpu, new, state)
        if new:
            wait[new] += us - waiting.pop(new)
        if old:
            run[old] += us - began[cpu]
            waiting.update({old: us}) if "R" in state else asleep.add(old)
        began[cpu] = us
    story.event(3000, 0, "tick: n=1")
    run.update({tid: 3000 - began[cpu] for cpu, tid in story.running.items() if tid})
    wait.update({tid: 3000 - us for tid, us in waiting.items()})
    got = {row["tid"]: (row["run_ns"], row["wait_ns"]) for row in sched(story) if row["tid"] < 99}
    assert got == {tid: (run[tid] * US, wait[tid] * US) for tid in range(1, 12)}


BARE_METAL = """time,event,task,next,irq
1.000,swap,0,7,
1.010,ready,8,,
1.020,isr_in,,,3
1.025,isr_out,,,3
1.040,swap,7,8,
1.100,swap,8,7,
1.150,swap,7,0,
"""


@pytest.mark.parametrize(
    "words",
    [
        "swap sched_switch tid=task next_tid=next\nready sched_wakeup tid=task\n"
        "isr_in irq_handler_entry number=irq\nisr_out irq_handler_exit number=irq\n",
        "\ufeff# My OS\r\n\r\nswap -> SCHED_SWITCH, TID = task, next_tid= next\r\n"
        "ready:\tsched_wakeup\ttid=task  # woken\r\n"
        "isr_in = irq_handler_entry number=irq\r\nisr_out = irq_handler_exit",
    ],
)
def test_a_map_gives_a_custom_tracer_the_analyses(weft, tmp_path, words):
    (tmp_path / "os.csv").write_text(BARE_METAL)
    (tmp_path / "os.map").write_text(words)
    arguments = tmp_path / "os.csv", "--map", tmp_path / "os.map"
    rows = by("tid", weft.json("sched", *arguments)["rows"])
    assert (rows[7]["run_ns"], rows[7]["wait_ns"]) == (90_000 * US, 60_000 * US)
    assert (rows[8]["run_ns"], rows[8]["wait_ns"]) == (60_000 * US, 30_000 * US)
    assert [row["total_ns"] for row in weft.json("irqs", *arguments)["rows"]] == [5000 * US]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("swap sched_swich tid=task", 'line 1: "sched_swich" is not in the vocabulary; did you'),
        ("swap sched_switch tid=task", "needs next_tid=FIELD"),
        ("swap sched_wakeup tid=tsk", "not one of swap that could hold it: task next"),
        ("swop sched_wakeup tid=task", 'did you mean "swap"'),
    ],
)
def test_a_wrong_map_says_what_is_wrong(weft, tmp_path, line, complaint):
    (tmp_path / "os.csv").write_text(BARE_METAL)
    (tmp_path / "os.map").write_text(line)
    done = weft.run("sched", tmp_path / "os.csv", "--map", tmp_path / "os.map", status=1)
    assert complaint in done.err


def test_zephyr_needs_no_map(weft, tmp_path):
    main, idle, worker = 0xA0000100, 0x20000200, 0x20000300
    rows = [
        (1, "thread_switched_in", main, "main"),
        (2, "thread_ready", worker, "worker"),
        (5, "thread_switched_out", main, "main"),
        (5, "thread_switched_in", worker, "worker"),
        (6, "semaphore_give_enter", "", ""),
        (7, "thread_switched_out", worker, "worker"),
        (7, "thread_switched_in", idle, "idle"),
        (9, "thread_switched_out", idle, "idle"),
    ]
    lines = [
        json.dumps(
            {"time": r[0] + 0.5, "event": r[1]}
            | dict(zip(("thread_id", "name"), r[2:], strict=True) if r[2] else ())
        )
        for r in rows
    ]
    path = tmp_path / "zephyr.jsonl"
    path.write_text("\n".join(lines) + "\n")
    got = {
        r["tid"]: (r["comm"], r["run_ns"], r["wait_ns"]) for r in weft.json("sched", path)["rows"]
    }
    assert got == {main: ("main", 4 * 10**9, 0), worker: ("worker", 2 * 10**9, 3 * 10**9)}
    assert weft.events("-e", "semaphore*", path)[0]["comm"] == "worker"


@pytest.fixture(params=[b"lab", b"box"])
def contained(lab, tmp_path, request):
    """A program's trace from a PID namespace, under the host's name or another."""
    copy = shutil.copytree(lab / "container/user", tmp_path / "user")
    (metadata,) = copy.rglob("metadata")
    name = b'hostname = "%s"' % request.param
    metadata.write_bytes(metadata.read_bytes().replace(b'hostname = "lab"', name))
    return copy


@pytest.mark.parametrize("kernel", ["forks", "contexts"])
def test_a_containers_thread_is_the_kernels(weft, lab, contained, kernel):
    events = weft.events("-e", "lttng_ust_tracef:*", lab / "container" / kernel, contained)
    assert [(e["context"]["vtid"], e["tid"], e["machine"]) for e in events] == [(3, 243, "lab")] * 5


def test_it_is_not_taken_for_the_hosts_thread_of_that_number(weft, lab, contained):
    arguments = "-e", "lttng_ust_tracef:*", lab / "container/bare", contained
    assert [(e["tid"], e["comm"]) for e in weft.events(*arguments)] == [(None, "ticker-ust")] * 5
    assert "sched_process_fork" in weft.run("print", "--json", *arguments).err


def cut(source, target, size):
    target.write_bytes(source.read_bytes()[:size])
    return target


def worst(weft, analysis, key, *arguments):
    rows = weft.json(analysis, *arguments, status=(0, 3))["rows"]
    return max((row[key] for row in rows if row["key"] != "hlt"), default=0)


@pytest.mark.parametrize("size", [200_000, 0])
def test_a_cut_or_missing_stream_invents_no_wait(weft, lab, tmp_path, size):
    copy = shutil.copytree(lab / "sched/lttng", tmp_path / "lttng")
    cut(copy / "kernel/kernel_1", copy / "kernel/kernel_1", size)
    weft.run("merge", "-o", tmp_path / "merged", copy, status=(0, 3))
    for path in copy, tmp_path / "merged":
        assert 0 < worst(weft, "sched", "max_wait_ns", path) < 23e6


@pytest.mark.parametrize(
    ("tracer", "share"),
    [("perf.data", 0.5), ("perf.data", 0.85), ("trace.dat", 0.97), ("trace.dat", 0.985)],
)
def test_a_cut_file_invents_no_exit_or_theft(weft, lab, tmp_path, tracer, share):
    whole = lab / "kvm-exits" / tracer
    part = cut(whole, tmp_path / tracer, int(whole.stat().st_size * share))
    formats = "--event-formats", lab / "kvm-exits/trace.dat"
    result = weft.run("report", "--json", *formats, part, status=3)
    single = [it for it in json.loads(result.out)["findings"] if "short exits" not in it["text"]]
    assert all(it["duration_ns"] < 37e6 for it in single)


def test_a_filtered_merge_says_so_and_invents_no_wait(weft, lab, tmp_path):
    weft.run("merge", "-o", tmp_path / "one", "--tid", 247, lab / "sched/perf.data")
    assert "some processes only" in weft.run("report", tmp_path / "one").out
    assert worst(weft, "sched", "max_wait_ns", tmp_path / "one") < 23e6


def test_a_wakeup_just_before_the_sleep_ends_it(sched):
    story = Story()
    story.switch(0, 0, 1)
    story.switch(0, 1, 2)
    story.wake(9, 1, 1, target=0)
    story.switch(10, 0, 3)
    story.switch(60, 0, 1)
    assert by("tid", sched(story))[1]["wait_ns"] == 50 * US


def test_a_source_with_wakeups_is_preferred(weft, lab, tmp_path):
    weft.run("merge", "-o", tmp_path / "switches", "-e", "sched_switch", lab / "sched/trace.dat")
    paths = tmp_path / "switches", lab / "sched/perf.data"
    (both,), (alone,) = (
        weft.json("sched", "-t", 247, *some)["rows"] for some in (paths, paths[1:])
    )
    assert both["wait_ns"] == alone["wait_ns"]


def test_a_tracer_that_stops_cpu_by_cpu_is_no_filter(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 5)
    story.switch(100, 0, 0)
    for cpu in range(8):
        story.switch(1_000_000 + 50 * cpu, cpu, 9)
    done = weft.run("sched", "--json", story.save(tmp_path / "story.txt"))
    assert by("tid", json.loads(done.out)["rows"])[5]["run_ns"] == 100 * US
    assert "filter" not in done.err and "missing" not in done.err


def test_an_interrupt_during_a_switch_is_no_gap(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 1)
    story.switch(1000, 0, 2)
    story.running[0] = 1
    story.wake(1003, 0, 3)
    story.switch(5000, 0, 3, previous=2)
    story.switch(9000, 0, 0)
    done = weft.run("sched", "--json", story.save(tmp_path / "story.txt"))
    assert by("tid", json.loads(done.out)["rows"])[2]["run_ns"] == 4000 * US
    assert done.err == ""


def test_a_wrapped_ring_leaves_the_other_cpus_runs(weft, lab):
    snapshot = lab / "formats/lttng/snapshot"
    (kernel,) = snapshot.glob("*/kernel")
    whole, alone = (weft.json("sched", "--by", "cpu", it)["rows"] for it in (snapshot, kernel))
    assert by("cpu", whole)[0]["run_ns"] >= by("cpu", alone)[0]["run_ns"] > 0


def test_a_cpus_idle_time_is_unknown_in_a_recording_of_some_threads(weft, lab, tmp_path):
    weft.run("merge", "-o", tmp_path / "one", "--tid", 247, lab / "sched/perf.data")
    rows = weft.json("sched", "--by", "cpu", tmp_path / "one")["rows"]
    assert {(row["idle_ns"], row["busy"]) for row in rows} == {(None, None)}


def test_a_merge_of_one_domain_keeps_its_run_time(weft, lab, tmp_path):
    trace = lab / "xen/credit2-weights/trace.xen.zst"
    weft.run("merge", "-o", tmp_path / "d1", "--vm", "d1", trace)
    (part,) = weft.json("vcpus", tmp_path / "d1")["rows"]
    (whole,) = weft.json("vcpus", "--vm", "d1", trace)["rows"]
    assert part["running_ns"] == pytest.approx(whole["running_ns"], rel=0.01)
    assert 0.99 * whole["waiting_ns"] <= part["waiting_ns"] <= whole["waiting_ns"]
