"""weft why on simulated schedules, whose critical paths are known exactly."""

import itertools
import random

import pytest
from schedule import START_NS, Kernel

INTERRUPTS = ["timer", "disk", "network", "interrupt"]


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


def window(begin, end):
    return "--begin", seconds(START_NS + begin * 1000), "--end", seconds(START_NS + end * 1000)


def labels(result, begin):
    """One for each microsecond, as the simulator has them. The segments must tile the window."""
    found = []
    for segment in result["segments"]:
        assert segment["begin_ns"] == START_NS + (begin + len(found)) * 1000 < segment["end_ns"]
        label = segment["tid"], segment["state"], (segment["holder"] or {}).get("tid")
        found += [label] * ((segment["end_ns"] - segment["begin_ns"]) // 1000)
    return found


def act_at_random(kernel, rng, threads):
    cpus = range(len(kernel.current))
    cpu, target = rng.choice(cpus), rng.choice(cpus)
    running = kernel.current[cpu]
    waiting = [t for t in threads if t.state == "waiting"]
    queued = [t for t in waiting if t.cpu == cpu]
    blocked = [t for t in threads if t.state == "blocked"]
    action = rng.choices(["switch", "wake", "interrupt", "migrate", "fork"], [30, 15, 5, 4, 1])[0]

    if action == "switch" and (running or queued):
        leaves = rng.choice("RSSD") if running else "R"
        kernel.switch(cpu, rng.choice(queued) if queued else None, leaves)
    elif action == "wake" and running and blocked:
        kernel.wake(running, rng.choice(blocked), target)
    elif action == "interrupt" and blocked:
        kernel.interrupt(cpu, rng.choice(INTERRUPTS), rng.choice(blocked), target)
    elif action == "migrate" and waiting:
        kernel.migrate(rng.choice(waiting), target)
    elif action == "fork" and running:
        threads.append(kernel.fork(running, f"child{len(threads)}", target))
    kernel.pass_time(rng.randint(1, 9))


def random_kernel(rng):
    kernel = Kernel(rng.randint(1, 4))
    kernel.pass_time(1)
    threads = [kernel.start(f"t{i}", i % len(kernel.current)) for i in range(rng.randint(4, 9))]
    return kernel, threads


@pytest.mark.parametrize("seed", range(25))
def test_the_path_is_the_simulated_one(weft, tmp_path, seed):
    rng = random.Random(seed)
    kernel, threads = random_kernel(rng)
    for _ in range(1500):
        act_at_random(kernel, rng, threads)
    kernel.log(0, "cpu_idle", "state=1 cpu_id=0")
    trace = kernel.save(tmp_path / "trace")

    for thread in rng.sample(threads[:4], 2):
        begin, end = sorted(rng.sample(range(kernel.now), 2))
        result = weft.json("why", "--tid", thread.tid, *window(begin, end), trace)
        assert labels(result, begin) == thread.path[begin:end]
        assert sum(cause["total_ns"] for cause in result["causes"]) == (end - begin) * 1000


@pytest.mark.parametrize("seed", range(15))
def test_the_planted_cause_comes_first(weft, tmp_path, seed):
    """Each thread of a chain waits for the next, and the last for something slow, amid noise."""
    rng = random.Random(seed)
    kernel, noise = random_kernel(rng)
    cause = [*INTERRUPTS, "waiting"][seed % 5]
    cpu = len(kernel.current)
    kernel.current.append(None)
    kernel.log(cpu, "cpu_idle", f"state=1 cpu_id={cpu}")
    chain = [kernel.start(f"link{i}", cpu) for i in range(rng.randint(1, 7))]
    for thread in chain[-2::-1]:
        kernel.switch(cpu, thread, "S")
    begin = kernel.now
    for waker, thread in itertools.pairwise(chain):
        kernel.wake(waker, thread, cpu)
        kernel.pass_time(5)
        kernel.switch(cpu, thread, "S")
    hog = kernel.start("hog", cpu) if cause == "waiting" else kernel.switch(cpu, None, "D")

    own = kernel.current.pop()
    kernel.tracks_paths = False
    for _ in range(500):
        act_at_random(kernel, rng, noise)
    kernel.current.append(own)
    if not hog:
        kernel.interrupt(0, cause, chain[-1], cpu)
    kernel.switch(cpu, chain[-1], "S" if hog else "R")
    for waker, thread in itertools.pairwise(chain[::-1]):
        kernel.pass_time(5)
        kernel.wake(waker, thread, cpu)
        kernel.switch(cpu, thread, "S")
    arguments = "why", "--tid", chain[0].tid, *window(begin, kernel.now)
    trace = kernel.save(tmp_path / "trace")

    top = weft.json(*arguments, trace)["causes"][0]
    assert (top["tid"], top["state"]) == (chain[-1].tid, cause)
    assert (top["holder"] or {}).get("comm") == (hog and "hog")
    lines = weft.lines(*arguments, trace)
    assert lines[0].startswith(f"{chain[-1].comm} ({chain[-1].tid}) spent ")
    assert lines[0].endswith(
        {
            "timer": "asleep on a timer.",
            "disk": "waiting for disk 8:16.",
            "network": "waiting for the network.",
            "interrupt": "waiting for the interrupt i8042.",
            "waiting": f"waiting for a CPU held by hog ({hog and hog.tid}).",
        }[cause]
    )
    assert lines[1].startswith("link0 ") == (len(chain) > 1)


def test_a_relay_of_100000_threads(weft, tmp_path):
    kernel = Kernel(1, tracks_paths=False)
    runner = kernel.start("first", 0)
    begin = kernel.now
    kernel.pass_time(500_000)
    for _ in range(100_000):
        waker, runner = runner, kernel.spawn("runner")
        kernel.wake(waker, runner, 0)
        kernel.switch(0, runner, "X")
        kernel.pass_time(1)
    kernel.switch(0, None, "X")
    trace = kernel.save(tmp_path / "trace")

    lines = weft.lines("why", "--tid", runner.tid, *window(begin, kernel.now), trace)
    assert lines[0] == "first (100) spent 500 ms (83%) running."
    assert "through 99,997 others" in lines[1]
    assert "100,000 short steps" in lines[-1]
    assert len(lines) < 20


def test_many_hand_overs_come_back_from_disk_in_order(weft, tmp_path):
    kernel = Kernel(1)
    pair = [kernel.spawn("ping"), kernel.start("pong", 0)]
    begin = kernel.now
    for turn in range(40_000):
        kernel.wake(pair[1], pair[0], 0)
        kernel.pass_time(turn % 2)
        kernel.switch(0, pair[0], "S")
        kernel.pass_time(1)
        pair.reverse()
    kernel.switch(0, None, "S")
    arguments = "why", "--tid", pair[1].tid, *window(begin, kernel.now), kernel.save(tmp_path / "t")

    assert labels(weft.json(*arguments), begin) == pair[1].path[begin:]
    done = weft.run(*arguments, env={"TMPDIR": str(tmp_path / "missing")}, status=1)
    assert not done.out and "missing" in done.err


@pytest.fixture
def kernel():
    return Kernel()


@pytest.fixture
def why(weft, kernel, tmp_path):
    """Gives the text, and the path as (comm, state, detail), from the start until now."""

    def run(thread, begin=1):
        kernel.log(0, "cpu_idle", "state=1 cpu_id=0")
        trace = kernel.save(tmp_path / "trace")
        arguments = "why", "--tid", thread.tid, *window(begin, kernel.now), trace
        segments = weft.json(*arguments)["segments"]
        return weft.run(*arguments).out, [(s["comm"], s["state"], s["detail"]) for s in segments]

    return run


def test_the_idle_thread_is_never_blamed(kernel, why):
    thread = kernel.start("capped", 0)
    kernel.switch(0, None)
    kernel.pass_time(900)
    text, path = why(thread)
    assert path == [("capped", "waiting", "idle CPU")]
    assert "throttling" in text and "swapper" not in text


def test_nothing_is_claimed_across_lost_events(kernel, why):
    thread = kernel.start("sleeper", 0)
    kernel.switch(0, None, "S")
    kernel.pass_time(500)
    kernel.lines.append("CPU:0 [LOST 12 EVENTS]\n")
    kernel.log(0, "cpu_idle", "state=1 cpu_id=0")
    kernel.pass_time(100)
    kernel.interrupt(0, "disk", thread, 0)
    kernel.switch(0, thread)
    text, path = why(thread)
    assert path[:2] == [("sleeper", "unknown", "lost"), ("sleeper", "disk", "8:16")]
    assert "is unknown: events were lost" in text and "larger buffers" in text


def test_without_wake_ups_it_says_what_to_record(kernel, why):
    thread = kernel.start("sleeper", 0)
    kernel.switch(0, None, "S")
    kernel.pass_time(500)
    kernel.switch(0, thread)
    kernel.lines = [line for line in kernel.lines if "sched_wak" not in line]
    text, path = why(thread)
    assert path == [("sleeper", "unknown", "wake-up not recorded")]
    assert "sched:sched_waking" in text


def test_a_worker_brings_only_its_last_job(kernel, why):
    worker = kernel.start("kworker/1:2", 1)
    writer = kernel.start("writer", 0)
    begin = kernel.now
    kernel.switch(0, None, "D")
    kernel.pass_time(700)
    kernel.switch(1, None, "I")
    kernel.pass_time(100)
    kernel.interrupt(1, "disk", worker, 1)
    kernel.switch(1, worker)
    kernel.pass_time(5)
    kernel.wake(worker, writer, 0)
    text, path = why(writer, begin)
    assert path[0] == ("writer", "disk", "8:16")
    assert text.startswith("writer (101) spent 800 us (99%) waiting for disk 8:16.")


def test_a_reused_thread_id_needs_a_window(weft, kernel, tmp_path):
    parent = kernel.start("parent", 0)
    for comm in "one", "two":
        begin = kernel.now
        child = kernel.fork(parent, comm, 1)
        kernel.switch(1, child)
        kernel.pass_time(50)
        kernel.switch(1, None, "X")
        kernel.threads.pop()
    trace = kernel.save(tmp_path / "trace")
    assert "--begin" in weft.run("why", "--tid", child.tid, trace, status=2).err
    result = weft.json("why", "--tid", child.tid, *window(begin, kernel.now), trace)
    assert result["thread"]["comm"] == "two"


@pytest.mark.parametrize(("context", "first"), [(".", ("sender", "running")), ("h", None)])
def test_a_packet_leads_to_its_sender_only_over_the_loopback(kernel, why, context, first):
    receiver, sender = kernel.start("receiver", 0), kernel.start("sender", 1)
    begin = kernel.now
    kernel.switch(0, None, "S")
    kernel.pass_time(500)
    kernel.log(sender.cpu, "softirq_raise", "vec=3 [action=NET_RX]", context)
    kernel.interrupt(sender.cpu, "network", receiver, 0)
    assert why(receiver, begin)[1][0][:2] == (first or ("receiver", "network"))


@pytest.mark.parametrize("pairing", [(), ("--match", "value")])
def test_tid_chooses_a_span_by_the_thread_that_begins_it(weft, tmp_path, pairing):
    kernel = Kernel(cpus=2)
    first, second = kernel.start("first", 0), kernel.start("second", 1)
    for value, begins, ends, micros in (1, first, second, 100), (2, second, first, 300):
        kernel.log(begins.cpu, "tracing_mark_write", f"job_begin {value}")
        kernel.pass_time(micros)
        kernel.log(ends.cpu, "tracing_mark_write", f"job_end {value}")
    path = kernel.save(tmp_path / "trace.txt")

    for value, begins, ends in (1, first, second), (2, second, first):
        options = "--span", "job", *pairing, "--tid", begins.tid, path
        [listed] = weft.json("spans", "--threshold", "0", *options)["slow"]
        explained = weft.json("why", *options)
        assert listed["value"] == int(explained["span"]["value"]) == value
        assert explained["thread"]["tid"] == ends.tid
