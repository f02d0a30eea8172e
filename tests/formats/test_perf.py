"""perf.data: its forms, the order of its records, loss and damage."""

import dataclasses
import json
import random
import re
import shutil
import struct
import subprocess

import perf_file as pf
import pytest
from perf_file import Attribute, PerfFile

SAMPLE_LINE = re.compile(r"^ *(.*?) +(-?\d+) +(?:\[(\d+)\] +)?(\d+)\.(\d{9}): +(\S+): *$", re.M)
TICK = Attribute(pf.USUAL | pf.RAW, type=2, config=77)


@pytest.fixture(params="<>", ids=["little", "big"])
def order(request):
    return request.param


def summary(event):
    return event["time_ns"], event["cpu"], event["tid"], event["name"]


def samples(events):
    return [event for event in events if not event["name"].startswith(("weft:", "perf:"))]


def named(events, name):
    return [event for event in events if event["name"] == name]


def gaps(events):
    found = named(events, "weft:damage") + named(events, "weft:lost")
    return sorted((it["cpu"], it["time_ns"], it["fields"]["end_ns"]) for it in found)


def killed(data):
    offset, size = struct.unpack_from("<QQ", data, 40)
    return data[:48] + bytes(8) + data[56 : offset + size]


@pytest.mark.parametrize(
    "name",
    [
        "formats/perf/plain.data",
        "formats/perf/zstd.data",
        "formats/perf/threads.data",
        "formats/perf/overwrite.data",
        "sched/perf.data",
    ],
)
def test_samples_are_those_of_perf_script(weft, lab, peer, name):
    script = peer("perf", "script", "-f", "--ns", "-F", "comm,tid,cpu,time,event", "-i", lab / name)
    theirs = [
        (int(seconds + ns), int(cpu), int(tid), event, comm)
        for comm, tid, cpu, seconds, ns, event in SAMPLE_LINE.findall(script)
    ]
    ours = samples(weft.events(lab / name))
    assert len(ours) == len(theirs) > 100
    pairs = zip(sorted(ours, key=summary), sorted(theirs), strict=True)
    for event, (time, cpu, tid, kind, comm) in pairs:
        assert (event["time_ns"], event["cpu"], event["name"]) == (time, cpu, kind)
        # perf has no id for an exiting thread, and does not learn names from the scheduler.
        if tid > 0 and not comm.startswith(("kworker", "perf-exec")):
            assert (event["tid"], event["comm"]) == (tid, comm)
    assert [event["time_ns"] for event in ours] == sorted(event["time_ns"] for event in ours)


def test_samples_in_guest_mode_are_counted(weft, lab, peer):
    stats = peer("perf", "report", "-f", "--stats", "-i", lab / "kvm-exits/perf.data")
    count = int(re.search(r"SAMPLE events: +(\d+)", stats)[1])
    assert weft.json("info", lab / "kvm-exits/perf.data")["events"] == count


@pytest.mark.parametrize(("name", "count"), [("pipe.data", 137), ("pipe-zstd.data", 168)])
def test_pipe_on_standard_input(weft, lab, name, count):
    events = weft.events("-", input=(lab / "formats/perf" / name).read_bytes())
    assert len(events) == count
    assert len(named(events, "syscalls:sys_enter_getppid")) == 20
    assert any(event["fields"].get("next_comm") == "ticker" for event in events)


def test_switch_records(weft, lab):
    theirs = (lab / "formats/ref/perf/switch-events.txt").read_text()
    events = weft.events("--internal", lab / "formats/perf/switch-events.data")
    ours = [event["fields"] for event in named(events, "perf:switch")]
    assert [(fields["out"], fields["preempt"]) for fields in ours] == [
        (way == "OUT", bool(preempt))
        for way, preempt in re.findall(r"SWITCH (\w+)( preempt)?", theirs)
    ]
    assert {fields["other_tid"] for fields in ours} == {-1}


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("attribute_size", [64, 128, 400])
def test_byte_orders_and_attribute_sizes(weft, order, form, attribute_size):
    file = PerfFile(Attribute(), TICK, order=order, attribute_size=attribute_size)
    file.describe_tick()
    file.comm(5, 10, "worker")
    file.sample(20, cpu=3, event=2, tail=file.tick(-7, b"hello"))
    file.sample(10, cpu=1, ip=0x1234)
    first, second = weft.events("-", input=getattr(file, form)())
    assert summary(first) == (10, 1, 10, "cpu-clock")
    assert (first["fields"]["ip"], first["comm"], first["machine"]) == (0x1234, "worker", "testbox")
    assert summary(second) == (20, 3, 10, "test:tick")
    assert (second["fields"]["count"], second["fields"]["word"]) == (-7, "hello")


def test_every_value_of_a_sample_is_a_field(weft, tmp_path, order):
    extras = pf.READ | pf.CALLCHAIN | pf.RAW | pf.BRANCHES | pf.USER_REGS | pf.USER_STACK
    group_with_ids = 8 | 4
    attribute = Attribute(pf.USUAL | extras | pf.WEIGHT | pf.DATA_SRC, 2, 77, group_with_ids, 0b101)
    file = PerfFile(attribute, order=order)
    file.describe_tick()
    tail = file.words(2, 100, 1, 200, 2) + file.words(4, 2**64 - 128, 0xA, 2**64 - 512, 0xB)
    tail += file.tick(3, b"abc") + file.words(1, 0xC, 0xD, 0) + file.words(2, 11, 12)
    file.sample(1, tail=tail + file.words(16, 21, 22, 8) + file.words(31, 32))
    wanted = {
        "counters": [{"value": 100, "id": 1}, {"value": 200, "id": 2}],
        "callchain": [0xA, 0xB],
        "count": 3,
        "word": "abc",
        "branches": [{"from": 0xC, "to": 0xD, "flags": 0}],
        "user_regs": [11, 12],
        "user_stack": [21],
        "weight": 31,
        "data_src": 32,
    }
    weft.run("merge", "-o", tmp_path / "merged", file.save(tmp_path))
    for path in tmp_path / "perf.data", tmp_path / "merged":
        (event,) = weft.events(path)
        values = event["context"] | event["fields"]
        assert {key: values[key] for key in wanted} == wanted


def rounds(longest_run, backward=False):
    """Four CPUs' rings, copied out in turn; some megabytes, so that the scan is split."""
    chance = random.Random(longest_run)
    file, times, start = PerfFile(), [], 1
    while len(times) < 60_000:
        length = chance.randint(1, longest_run)
        for cpu in range(4):
            run = sorted(chance.sample(range(start + cpu, start + 40 * length, 4), length))
            for time in run[:: -1 if backward else 1]:
                file.sample(time, cpu=cpu)
            times += run
        file.record(68, b"")
        start += 40 * length
    return file, sorted(times)


def printed_times(weft, *args):
    text = weft.run("print", "--json", *args).out
    return [int(time) for time in re.findall(r'"time_ns": ?(\d+)', text)]


@pytest.mark.parametrize(
    ("longest_run", "backward"), [(3, False), (500, False), (20_000, False), (20_000, True)]
)
def test_runs_are_merged_and_can_be_sought(weft, tmp_path, longest_run, backward):
    file, times = rounds(longest_run, backward)
    path = file.save(tmp_path)
    assert printed_times(weft, "-j1", path) == printed_times(weft, "-j3", path) == times
    window = times[41_234:41_500]
    begin, end = (f"0.{time:09}" for time in (window[0], window[-1]))
    assert printed_times(weft, "--begin", begin, "--end", end, path) == window


def test_records_with_one_time_keep_their_order(weft, tmp_path):
    file = PerfFile()
    for number in range(20_000):
        file.sample(1 + number // 700, ip=number)
    assert [event["fields"]["ip"] for event in weft.events(file.save(tmp_path))] == [*range(20_000)]


def test_aux_data_that_looks_like_records_is_stepped_over(weft, tmp_path):
    file = PerfFile()
    file.sample(1)
    file.record(71, file.words(48 * 50_000, 0, 0, 0, 0))
    for _ in range(50_000):
        file.sample(2)
    file.sample(3)
    assert printed_times(weft, file.save(tmp_path)) == [1, 3]


@pytest.mark.parametrize("kind", [81, 83])
def test_records_straddle_compressed_ones(weft, tmp_path, kind):
    inner, file = PerfFile(), PerfFile()
    for time in range(1, 2000):
        inner.sample(time, ip=time**3)
    packed = subprocess.run(
        ["zstd"], input=b"".join(inner.records), capture_output=True, check=True
    )
    for at in range(0, len(packed.stdout), 1001):
        data = packed.stdout[at : at + 1001]
        file.record(kind, data if kind == 81 else file.words(len(data)) + data + b"\xff" * 7)
        file.record(68, b"")
    assert printed_times(weft, file.save(tmp_path)) == [*range(1, 2000)]


def test_names_follow_forks_and_changes(weft, tmp_path):
    file = PerfFile()
    file.comm(40, 11, "child")
    file.sample(50, tid=11)
    file.comm(0, 10, "parent")
    file.fork(20, 11, 10)
    file.comm(25, 10, "renamed")
    file.sample(30, tid=11)
    file.sample(35, tid=10)
    events = weft.events(file.save(tmp_path))
    assert [event["comm"] for event in events] == ["parent", "renamed", "child"]


@pytest.mark.parametrize(("system", "tid"), [(b"sched", 10), (b"test", 2)])
def test_a_container_gets_the_ids_that_the_scheduler_uses(weft, tmp_path, system, tid):
    file = PerfFile(TICK, Attribute())
    file.describe_tick(system)
    file.comm(1, 2, "inside")
    file.sample(2, tid=2, tail=file.tick(0, b""))
    file.sample(3, tid=2, event=2)
    events = weft.events(file.save(tmp_path))
    found = [(event["tid"], event["comm"], event["context"]["perf_tid"]) for event in events]
    assert found == [(tid, "inside", 2)] * 2


def test_the_total_of_lost_samples_is_not_counted_again(weft, lab):
    info = weft.json("info", lab / "formats/perf/lost.data")
    assert (info["events"], info["lost"]) == (96, 2908)


def test_a_loss_stands_where_its_cpu_fell_silent(weft, tmp_path):
    file = PerfFile()
    file.sample(100, cpu=1)
    for time in range(1, 30_000):
        file.sample(time, cpu=0)
    file.side(pf.LOST, file.words(1, 7), 500, cpu=1)
    file.side(pf.LOST_SAMPLES, file.words(9), 0)
    events = weft.events("--internal", file.save(tmp_path))
    reported, unreported = named(events, "weft:lost")
    assert (reported["time_ns"], reported["cpu"]) == (100, 1)
    assert (reported["fields"]["end_ns"], reported["fields"]["events"]) == (500, 7)
    assert (unreported["time_ns"], unreported["fields"]["events"]) == (29_999, 2)


@pytest.mark.parametrize("says_cpus", [False, True])
@pytest.mark.parametrize("last_us", [3000, 19_900])
def test_a_loss_at_the_end_stops_each_cpu_at_its_own_last_event(weft, tmp_path, last_us, says_cpus):
    file = PerfFile()
    if says_cpus:
        file.features[pf.NRCPUS] = file.pack("II", 2, 2)
    for cpu in 0, 1:
        file.sample(1000, cpu=cpu, tid=10 + cpu)
        file.side(pf.SWITCH_CPU_WIDE, bytes(8), 1000, cpu=cpu, tid=10 + cpu)
    for us in range(2, 20_001):
        for cpu in (0, 1) if us <= last_us else (0,):
            file.sample(us * 1000, cpu=cpu, tid=10 + cpu)

    def run_us():
        rows = weft.json("sched", file.save(tmp_path))["rows"]
        return {row["tid"]: row["run_ns"] // 1000 for row in rows}

    assert run_us() == {10: 19_999, 11: 19_999}
    file.side(pf.LOST_SAMPLES, file.words(9), 0)
    assert run_us() == {10: 19_999, 11: last_us - 1}


@pytest.mark.parametrize("lender", ["plain.data", "pipe.data", "threads.data"])
def test_a_killed_recorder_and_borrowed_formats(weft, lab, tmp_path, lender):
    whole = lab / "formats/perf/plain.data"
    path = tmp_path / "killed.data"
    path.write_bytes(killed(whole.read_bytes()))
    expected = weft.events(whole)
    bare = samples(weft.events(path, status=3))
    assert [(it["time_ns"], it["cpu"]) for it in bare] == [
        (it["time_ns"], it["cpu"]) for it in expected
    ]
    assert "--event-formats" in weft.run("info", path, status=3).err
    mended = samples(weft.events("--event-formats", whole.parent / lender, path, status=3))
    assert [(summary(it), it["fields"]) for it in mended] == [
        (summary(it), it["fields"]) for it in expected
    ]


def test_formats_from_tracefs(weft, tmp_path):
    file = PerfFile(TICK)
    file.sample(1, tail=file.tick(5, b"x"))
    (tmp_path / "events/test/tick").mkdir(parents=True)
    (tmp_path / "events/test/tick/format").write_bytes(pf.TICK_FORMAT)
    (event,) = weft.events("--event-formats", tmp_path, file.save(tmp_path))
    assert (event["name"], event["fields"]["count"]) == ("test:tick", 5)


@pytest.mark.parametrize(
    ("at", "spoiled", "first_lost"),
    [
        (0, b"\xff" * 4, 9),
        (6, b"\0\0", 10),
        (6, b"\x60\0", 10),
        (8, b"\x63", 10),
        (0, bytes(48), 9),
    ],
    ids=["type", "no size", "double size", "id", "zeros"],
)
def test_a_spoiled_record_costs_itself_and_at_most_the_one_before(
    weft, tmp_path, at, spoiled, first_lost
):
    file = PerfFile(Attribute(), Attribute(config=1))
    for time in range(1, 21):
        file.sample(time)
    file.records[9] = file.records[9][:at] + spoiled + file.records[9][at + len(spoiled) :]
    path = file.save(tmp_path)
    assert f"offset {file.offset_of(first_lost - 1)}:" in weft.run("info", path, status=3).err
    events = weft.events("--internal", path, status=3)
    assert [it["time_ns"] for it in samples(events)] == [*range(1, first_lost), *range(11, 21)]
    assert gaps(events) == [(0, first_lost - 1, 11)]


def in_rounds(file, rounds, cpus):
    """Ten samples of each CPU in each round. Round R has the times from 100 * R + 100 on."""
    for round_number in range(rounds):
        for cpu in cpus:
            for step in range(10):
                file.sample(100 * round_number + 100 + 10 * step + cpu, cpu=cpu)
        file.record(pf.FINISHED_ROUND, b"")


def test_damage_covers_another_time_on_each_cpu(weft, tmp_path):
    file = PerfFile()
    file.id_index((1, 0, -1), (1, 1, -1), (1, 2, -1))
    in_rounds(file, 8, cpus=[0, 1])
    start = 1 + 3 * 21
    for index in range(start + 6, start + 14):
        file.records[index] = bytes(48)
    events = weft.events("--internal", file.save(tmp_path), status=3)
    # CPU 2 has no records, and the rounds around the damage bound what it may have had.
    assert gaps(events) == [(0, 440, 500), (1, 391, 441), (2, 291, 600)]


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_a_cut_lasts_from_each_cpu_s_last_event_to_the_end(weft, tmp_path, form):
    file = PerfFile()
    in_rounds(file, 2, cpus=[0, 1])
    data = getattr(file, form)()
    data = data[: data.index(file.records[21 + 12]) + 5]
    (tmp_path / "cut").write_bytes(data)
    events = weft.events("--internal", tmp_path / "cut", status=3)
    assert gaps(events) == [(0, 290, 290), (1, 211, 290)]


def test_a_ring_that_stayed_full_is_named_by_its_total(weft, tmp_path):
    file = PerfFile()
    file.id_index((1, 1, -1))
    file.sample(100, cpu=1)
    file.sample(900, cpu=0)
    file.side(pf.LOST_SAMPLES, file.words(9), 0)
    assert gaps(weft.events("--internal", file.save(tmp_path))) == [(1, 100, 900)]


@pytest.mark.parametrize(("event", "expected"), [(1, [(1, 20, 50), (1, 70, 90)]), (2, [])])
def test_only_a_throttled_tracepoint_is_loss(weft, tmp_path, event, expected):
    file = PerfFile(TICK, Attribute())
    file.describe_tick()
    file.sample(10, event=2)
    for kind, time in (pf.THROTTLE, 20), (pf.UNTHROTTLE, 50), (pf.THROTTLE, 70):
        file.side(kind, file.words(time, event, 33), time, cpu=1)
    file.sample(90, event=2)
    assert gaps(weft.events("--internal", file.save(tmp_path))) == expected


def test_off_cpu_totals_come_with_the_last_event(weft, tmp_path, order):
    file = PerfFile(Attribute(), Attribute(config=10), order=order)
    file.sample(500, cpu=1)
    file.sample(100)
    for number in range(2):
        file.sample(0xFFFFFFFF00000000 + number, event=2, tid=20 + number)
    assert [summary(it) for it in weft.events(file.save(tmp_path))] == [
        (100, 0, 10, "cpu-clock"),
        (500, 1, 10, "cpu-clock"),
        (500, None, 20, "bpf-output"),
        (500, None, 21, "bpf-output"),
    ]


def test_deferred_callers_join_each_of_their_samples(weft, tmp_path, order):
    kernel, user, deferred = 2**64 - 128, 2**64 - 512, 2**64 - 640
    file = PerfFile(Attribute(pf.USUAL | pf.CALLCHAIN), order=order)
    for time, cookie in (1, 7), (2, 8), (3, 7), (4, 9):
        file.sample(time, tail=file.words(4, kernel, 100 + time, deferred, cookie))
    file.side(pf.CALLCHAIN_DEFERRED, file.words(8, 1, 80), 5, cpu=1)
    file.side(pf.CALLCHAIN_DEFERRED, file.words(7, 3, user, 70, 71), 6)
    chains = [it["fields"]["callchain"] for it in weft.events(file.save(tmp_path))]
    assert chains == [[101, 70, 71], [102, 80], [103, 70, 71], [104]]


@pytest.mark.parametrize(
    ("words", "is_partial"),
    [
        ("record -a sleep 1", False),
        ("record -ag -e cycles -- prog -p 1", False),
        ("record -o -p -a prog -G x", False),
        ("record -a -e cycles -G web", True),
        ("record -a --cgroup=web", True),
        ("sched record -gp 12", True),
        ("record --uid www", True),
        ("record --call-graph dwarf -t 12", True),
        ("record prog -a", True),
    ],
)
def test_the_command_line_says_whose_events_were_recorded(weft, tmp_path, words, is_partial):
    file = PerfFile()
    file.command_line(f"perf {words}")
    file.sample(1)
    assert ("some processes only" in weft.run("info", file.save(tmp_path)).out) == is_partial


@pytest.mark.parametrize(("tid", "is_partial"), [(-1, False), (12, True)])
def test_the_index_says_whose_events_were_recorded(weft, tmp_path, order, tid, is_partial):
    file = PerfFile(order=order)
    file.id_index((1, 0, tid))
    file.sample(1)
    assert ("some processes only" in weft.run("info", file.save(tmp_path)).out) == is_partial


def stored(weft, file, tmp_path, key):
    """The values of a key in the manifest of a merged copy, which keeps the coverage."""
    weft.run("merge", "-o", tmp_path / "merged", file.save(tmp_path))
    records = map(json.loads, (tmp_path / "merged/weft/manifest.jsonl").read_text().splitlines())
    return [record[key] for record in records if record.get(key)]


@pytest.mark.parametrize("evidence", ["index", "list", "mask", "range", "command", "all"])
def test_the_cpus_that_were_chosen(weft, tmp_path, order, evidence):
    file = PerfFile(order=order)
    file.features[pf.NRCPUS] = file.pack("II", 4, 2 if evidence == "all" else 4)
    maps = {
        "list": file.pack("4H", 0, 2, 1, 2),
        "mask": file.pack("3H4xQ6x", 1, 1, 8, 0b110),
        "range": file.pack("H2x2H", 2, 1, 2),
        "index": file.pack("H2x2H", 2, 0, 3),
    }
    if evidence in ("index", "all"):
        file.id_index((1, 1, -1), (1, 2, -1))
    if evidence in maps:
        file.record(pf.CPU_MAP, maps[evidence])
    if evidence == "command":
        file.command_line("perf record -C1-2")
    file.sample(1, cpu=1)
    expected = [] if evidence == "all" else [[False, True, True]]
    assert stored(weft, file, tmp_path, "recorded_cpus") == expected


@pytest.mark.parametrize(
    ("words", "settings", "is_filtered"),
    [
        ("-e test:tick --filter count>1", {}, True),
        ("-e {a:b,test:*/name=x/} --exclude-perf", {}, True),
        ("-e test:tick -e a:b --filter=n==1", {}, False),
        ("-e test:tick prog --filter x", {}, False),
        ("", {"is_frequency": True}, True),
        ("", {"period": 100}, True),
        ("", {"period": 100, "sample_type": TICK.sample_type | pf.PERIOD}, False),
    ],
)
def test_tracepoints_that_were_recorded_in_part(weft, tmp_path, words, settings, is_filtered):
    attribute = dataclasses.replace(TICK, **settings)
    file = PerfFile(attribute)
    file.describe_tick()
    file.command_line(f"perf record -a {words}")
    period = file.words(1) if attribute.sample_type & pf.PERIOD else b""
    file.sample(1, tail=period + file.tick(5, b"x"))
    assert any(stored(weft, file, tmp_path, "is_filtered")) == is_filtered


def test_a_call_chain_longer_than_its_sample(weft, tmp_path):
    file = PerfFile(Attribute(pf.USUAL | pf.CALLCHAIN))
    file.sample(1, tail=file.words(2**61 + 1, 5))
    file.sample(2, tail=file.words(1, 5))
    assert [it["time_ns"] for it in samples(weft.events(file.save(tmp_path), status=3))] == [2]


def test_a_cut_anywhere_is_reported(weft, tmp_path):
    file = PerfFile()
    for time in range(1, 4):
        file.sample(time)
    data, path = file.as_file(), tmp_path / "cut.data"
    for size in range(9, len(data), 7):
        path.write_bytes(data[:size])
        done = weft.run("print", "--json", path, status=(1, 3))
        assert "cut.data: offset" in done.err
        assert done.out.count("cpu-clock") == min(3, max(0, (size - file.offset_of(0)) // 48))


def test_a_folder_that_lacks_a_file(weft, lab, tmp_path):
    folder = shutil.copytree(lab / "formats/perf/threads.data", tmp_path / "threads")
    assert weft.json("info", folder / "data")["events"] == 146
    (folder / "data.0").unlink()
    assert "data.0" in weft.run("info", folder, status=3).err
    assert 0 < weft.json("info", folder, status=3)["events"] < 146


def test_too_many_overlapping_runs_are_refused(weft, tmp_path):
    file = PerfFile()
    for _ in range(4097):
        file.sample(1)
        file.sample(2)
        file.record(71, file.words(8, 0, 0, 0, 0))
        file.records.append(bytes(8))
    assert "limit of 4096" in weft.run("info", file.save(tmp_path), status=1).err
