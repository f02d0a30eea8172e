"""The KernelShark plugin and the tutorial's, through libkshark."""

import itertools
import os
import random
import re
import shutil
import subprocess
from collections import Counter, namedtuple

import pytest
from conftest import TOP
from test_xen import LOST, WAKE, record, wakes, window

XEN = ["all-classes", "all-classes-4.20", "credit1-cap", "credit2-weights", "dom0-ftrace"]
GAPS = ("weft:lost", "weft:damage")
FRAMING = ("xen:cpu_change", "xen:wrap_buffer", "xen:lost_records")
ONE_CYCLE_A_NS = {"XEN_CPUHZ": "1G"}
IDLE, RUNNING, RUNNABLE = 0x7FFF, 0, 1

Entry = namedtuple("Entry", "stream time cpu bar pid task aux name info value", defaults=[None])


class KernelShark:
    def __init__(self, weft, suppressions):
        self.build = weft.path.parent
        self.program = type(weft)(self.build / "kshark-headless")
        self.env = {"LSAN_OPTIONS": f"suppressions={suppressions}:print_suppressions=0"}

    def run(self, *files, options=(), plugin="weft-kernelshark.so", env=None, **how):
        env = {**self.env, **(env or {})}
        done = self.program.run(*options, self.build / plugin, *files, env=env, **how)
        done.rows = [line.split("\t") for line in done.out.split("\n") if "\t" in line]
        return done

    def entries(self, *files, **how):
        return [Entry(*map(int, row[:5]), *row[5:]) for row in self.run(*files, **how).rows]

    def listed(self, kind, file, **how):
        rows = self.run(file, options=["-l"], **how).rows
        return [(int(row[1]), *row[2:]) for row in rows if row[0] == kind]


@pytest.fixture(scope="module")
def kshark(weft, tmp_path_factory):
    if not (weft.path.parent / "weft-kernelshark.so").exists():
        pytest.skip("built without libkshark")
    # What KernelShark's own reader of trace.dat does not free.
    suppressions = tmp_path_factory.mktemp("kshark") / "leaks"
    suppressions.write_text("leak:kshark_add_stream\nleak:libtracecmd.so\n")
    return KernelShark(weft, suppressions)


@pytest.fixture
def xen(tmp_path):
    def write(*windows, name="trace.xen"):
        (tmp_path / name).write_bytes(b"".join(windows))
        return tmp_path / name

    return write


def recorded(entries):
    return [entry for entry in entries if entry.name != "missed_events"]


def runstate(time, domain, vcpu, old, new):
    return record(0x21001 | old << 8 | new << 4, time, domain << 16 | vcpu)


def assert_shows_what_print_does(entries, weft, path):
    lines = weft.lines("print", path, "--clock-seconds")
    assert len(entries) == len(lines) > 0
    for entry, line in zip(entries, lines, strict=True):
        assert line.startswith(f"[{entry.time // 10**9}.{entry.time % 10**9:09}]")
        assert f" {entry.name}: " in line
        assert line.endswith(f"{{ {entry.info} }}" if entry.info else "{ }")


@pytest.mark.parametrize("name", [*XEN, "lost-records"])
def test_xen_recordings(kshark, weft, lab, name):
    path = lab / "xen" / name / "trace.xen.zst"
    rows = [row for row in kshark.run(path).rows if row[7] != "missed_events"]
    lines = weft.lines("print", path, "--no-delta")
    assert len(rows) == len(lines) == weft.json("info", path)["events"]
    for (_, time, cpu, _, _, task, _, event, info), line in zip(rows, lines, strict=True):
        vcpu = "" if task == "<unknown>" else f"{{ vcpu = {task} }}, "
        fields = f"{{ {info} }}" if info else "{ }"
        assert line.startswith(f"[{time[:-9]}.{time[-9:]}]")
        assert line.endswith(f" {event}: {{ cpu_id = {cpu} }}, {vcpu}{fields}")
    assert {"d0v0", "d[IDLE]v0"} <= {row[5] for row in rows}


def test_bars_add_up_to_each_vcpus_running_time(kshark, weft, lab):
    path = lab / "xen/credit2-weights/trace.xen.zst"
    entries, bars = kshark.entries(path), Counter()
    for cpu in {entry.cpu for entry in entries}:
        for entry, following in itertools.pairwise(e for e in entries if e.cpu == cpu):
            bars[entry.bar] += following.time - entry.time
    pids = {name: pid for pid, name in kshark.listed("task", path)}
    rows = weft.json("vcpus", path)["rows"]
    assert len(rows) >= 3
    for row in rows:
        bar = bars[pids[f"{row['vm']}v{row['vcpu']}"]]
        assert bar == pytest.approx(row["running_ns"], rel=0.01)


def test_vcpus_have_pids_of_their_own_and_idle_has_no_bar(kshark, xen):
    vcpus = [(0, 0), (1, 0), (0, 1), (0, 1000), (32000, 7), (IDLE, 1)]
    records = []
    for i, vcpu in enumerate(vcpus):
        records += [runstate(10 * i + 1, *vcpu, RUNNABLE, RUNNING)]
        records += [runstate(10 * i + 9, *vcpu, RUNNING, RUNNABLE)]
    entries = kshark.entries(xen(window(1, *records)), env=ONE_CYCLE_A_NS)[::2]
    assert [e.task for e in entries] == ["d0v0", "d1v0", "d0v1", "d0v1000", "d32000v7", "d[IDLE]v1"]
    assert [e.bar for e in entries[:3]] == [5000000, 5001000, 5000001]
    assert len({e.bar for e in entries}) == len(vcpus) and entries[-1].bar == 0


@pytest.mark.parametrize("rate", ["2G", "2000M", "2000000K", "2000000000"])
def test_xen_cpuhz(kshark, xen, rate):
    entries = kshark.entries(xen(wakes(0, [1000, 5000])), env={"XEN_CPUHZ": rate})
    assert [entry.time for entry in entries] == [500, 2500]


def test_an_assumed_rate_is_reported_once(kshark, xen):
    done = kshark.run(xen(wakes(0, [2400])), options=["-r"])
    assert done.rows[0][1] == "1000" and done.err.count("assume 2.4 GHz") == 1


def test_event_list_is_complete_and_filters(kshark, lab):
    path = lab / "xen/lost-records/trace.xen.zst"
    listed, entries = kshark.listed("event", path), kshark.entries(path)
    names = {name: fields for _, name, fields in listed}
    assert [row[0] for row in listed] == list(range(len(names)))
    assert {entry.name for entry in recorded(entries)} < set(names)
    assert "vcpu" in names["sched:wake"].split()
    shown = kshark.entries(path, options=["-e", "sched:wake"])
    assert shown == [entry for entry in entries if entry.name == "sched:wake"] != []


def test_ids_that_share_their_low_bits_stay_apart(kshark, xen):
    path = xen(window(0, record(WAKE, 1, 1, 0), record(WAKE + 0x8000000, 2, 1, 0)))
    assert [entry.name for entry in kshark.entries(path)] == ["sched:wake", "xen:unknown"]


def test_lost_events_show(kshark, weft, lab):
    path = lab / "xen/lost-records/trace.xen.zst"
    done = kshark.run(path)
    counts = [re.search(r"events = (\d+)", r[8])[1] for r in done.rows if r[7] == "missed_events"]
    assert sum(map(int, counts)) == weft.json("info", path)["lost"] > 0
    assert "the tracer lost" in done.err


def test_a_gap_ends_the_bar(kshark, xen):
    path = xen(window(0, runstate(10, 1, 0, RUNNABLE, RUNNING), record(LOST, 90, 5, 1, 20, 0)))
    running, gap = kshark.entries(path, env=ONE_CYCLE_A_NS)
    assert running.bar > 0 > gap.bar and (gap.time, gap.name) == (20, "missed_events")


def test_damage_shows_and_the_rest_loads(kshark, weft, lab, tmp_path):
    packed = lab / "xen/lost-records/trace.xen.zst"
    data = bytearray(subprocess.check_output(["zstd", "-dc", packed]))
    chance = random.Random(1)
    for at in chance.sample(range(1000, len(data) - 100), 12):
        data[at : at + 64] = chance.randbytes(64)
    (path := tmp_path / "spoiled.xen").write_bytes(data[:-7])
    entries = kshark.entries(path)
    events = weft.events(path, "--internal", status=3)
    assert [e.name for e in entries] == [
        "missed_events" if e["name"] in GAPS else e["name"]
        for e in events
        if e["name"] not in FRAMING
    ]
    assert any("offset" in entry.info for entry in entries if entry.name == "missed_events")
    assert not any("no longer" in entry.info for entry in entries)
    assert kshark.entries(path, options=["-b"]) == entries[::-1]


@pytest.mark.parametrize(
    "name",
    [
        "formats/perf/plain.data",
        "formats/perf/lost.data",
        "formats/perf/threads.data",
        "formats/lttng/discarded",
        "formats/lttng/split",
        "host-guest/mono/guest-lttng",
    ],
)
def test_other_formats(kshark, weft, lab, name):
    entries = kshark.entries(lab / name)
    assert_shows_what_print_does(recorded(entries), weft, lab / name)
    assert kshark.entries(lab / name, options=["-rb"]) == entries[::-1]


def test_metadata_stands_for_its_folder(kshark, lab):
    folder = lab / "host-guest/mono/guest-lttng/kernel"
    assert kshark.entries(folder / "metadata") == kshark.entries(folder) != []


@pytest.mark.parametrize("name", ["sched/perf.data", "host-guest/mono/guest-lttng"])
def test_a_switch_lists_the_old_thread_and_draws_the_new(kshark, lab, name):
    switches = [e for e in kshark.entries(lab / name) if e.name.endswith("sched_switch")]
    assert len(switches) > 50
    for entry in switches:
        assert re.search(rf"prev_[pt]id = {entry.pid},.*next_[pt]id = {entry.bar},", entry.info)
    assert "swapper/0" in {entry.task for entry in switches}


def test_integer_fields(kshark, xen):
    path = xen(window(0, record(WAKE, 1, 7, 3)))
    assert kshark.entries(path, options=["-f", "vcpu.domain"])[0].value == "7"
    assert kshark.entries(path, options=["-f", "absent"])[0].value is None


def test_machines_of_a_merged_trace_stay_apart(kshark, weft, lab, tmp_path):
    folder, merged = lab / "host-guest/mono", tmp_path / "merged"
    weft.run("merge", "-o", merged, folder / "host.dat", folder / "guest.dat")
    entries, events = recorded(kshark.entries(merged)), weft.events(merged)
    assert [entry.time for entry in entries] == [event["time_ns"] for event in events]
    pairs = list(zip(entries, events, strict=True))
    rows = {(entry.cpu, entry.aux, event["source"], event["cpu"]) for entry, event in pairs}
    assert len(rows) == len({row[0] for row in rows}) == len({row[2:] for row in rows}) >= 3
    assert all(aux.endswith(f"CPU {cpu}") for _, aux, _, cpu in rows)
    tasks = {(entry.pid, event["source"], event["tid"]) for entry, event in pairs if event["tid"]}
    assert len(tasks) == len({task[0] for task in tasks})
    assert {pid - tid for pid, _, tid in tasks} == {0, 10_000_000}


def test_a_late_event_is_kept_in_order(kshark, xen):
    path = xen(window(0, *(record(WAKE, time, time, 0) for time in (100, 300, 200, 400))))
    entries = kshark.entries(path, env=ONE_CYCLE_A_NS, options=["-f", "vcpu.domain"])
    assert [e.time for e in entries] == [100, 300, 300, 400]
    assert [e.value for e in entries] == ["100", "300", "200", "400"]


def test_events_with_no_cpu_get_a_row(kshark, tmp_path):
    (path := tmp_path / "notes.csv").write_text("time,event,n\n1.5,begin,1\n2.5,end,2\n")
    assert [(e.cpu, e.aux, e.name, e.info) for e in kshark.entries(path)] == [
        (0, "no CPU", "begin", "n = 1"),
        (0, "no CPU", "end", "n = 2"),
    ]


def test_two_files_reloaded_with_an_offset(kshark, xen):
    first, second = xen(wakes(0, [10, 30])), xen(wakes(1, [15, 20]), name="other.xen")
    entries = kshark.entries(first, second, options=["-r", "-o", 12], env=ONE_CYCLE_A_NS)
    assert [(e.stream, e.time, e.info[-4:]) for e in entries] == [
        (0, 10, "d1v0"),
        (1, 27, "d1v1"),
        (0, 30, "d1v0"),
        (1, 32, "d1v1"),
    ]


def test_unrelated_files_keep_their_clocks_and_say_so(kshark, xen, lab):
    done = kshark.run(lab / "formats/ftrace/v7.dat", xen(wakes(0, [2400])))
    assert [row[1] for row in done.rows if row[0] == "1"] == ["1000"]
    assert "stays on its own clock" in done.err


def test_xen_lines_up_with_dom0(kshark, lab, tmp_path):
    """Each of 50 hypercalls was made between two markers."""
    folder = lab / "xen/dom0-ftrace"
    subprocess.run(["zstd", "-qdo", tmp_path / "dom0.dat", folder / "trace.dat.zst"], check=True)
    story = []
    for entry in kshark.entries(tmp_path / "dom0.dat", folder / "trace.xen.zst"):
        if entry.stream == 0 and (marker := re.search(r"(before|after) \d+", entry.info)):
            story.append(marker[0])
        elif entry.stream == 1 and (
            mark := re.search(r"\((15158\d{5})\)|= (15158\d{5})", entry.info)
        ):
            story.append(f"call {int(mark[1] or mark[2]) - 0x5A5A0000}")
    assert story == [f"{word} {i}" for i in range(50) for word in ("before", "call", "after")]


def test_a_guest_lines_up_with_its_host(kshark, weft, lab):
    files = lab / "host-guest/mono/host.dat", lab / "host-guest/mono/guest-lttng"
    guest = [e["time_ns"] for e in weft.events(*files) if e["source"] == str(files[1])]
    assert [entry.time for entry in kshark.entries(*files) if entry.stream == 1] == guest


def test_other_files_are_left_to_other_plugins(kshark, tmp_path):
    (empty := tmp_path / "empty").touch()
    os.mkfifo(pipe := tmp_path / "pipe")
    for path in TOP / "examples/kernelshark-toy/sample.toy", empty, pipe, tmp_path:
        assert "weft:" not in kshark.run(path, status=1).err


def test_a_trace_that_cannot_be_opened_says_why(kshark, lab, tmp_path):
    (path := tmp_path / "perf.data").write_bytes((lab / "sched/perf.data").read_bytes()[:40])
    assert f"weft: {path}: " in kshark.run(path, status=1).err


def test_toy_plugin(kshark, tmp_path):
    sample, toy = TOP / "examples/kernelshark-toy/sample.toy", {"plugin": "toy-kernelshark.so"}
    lines = [line.split() for line in sample.read_text().splitlines()[1:]]
    entries = kshark.entries(sample, options=["-r"], **toy)
    assert [(e.time, e.cpu, e.pid, e.name, e.info) for e in entries] == [
        (int(time), int(cpu), int(worker), name, f"value = {value}")
        for time, cpu, worker, name, value in lines
    ]
    assert kshark.listed("task", sample, **toy)[:2] == [(0, "<idle>"), (1, "worker1")]
    other = shutil.copy(sample, tmp_path)
    steps = kshark.entries(sample, other, options=["-e", "step", "-o", 1], **toy)
    assert [(e.stream, e.time % 10) for e in steps] == [(0, 0), (1, 1), (0, 0), (1, 1)]
    (spoiled := tmp_path / "spoiled.toy").write_text("toy 1\n5 0 1 step 0\n4 0 1 step 0\n")
    assert "event 2" in kshark.run(spoiled, status=1, **toy).err


def test_the_tutorial_quotes_the_toy_as_it_is():
    source = (TOP / "examples/kernelshark-toy/toy.c").read_text()
    quotes = re.findall(r"```c\n(.*?)```", (TOP / "docs/kernelshark-tutorial.md").read_text(), re.S)
    assert len(quotes) >= 4 and [quote for quote in quotes if quote not in source] == []


def exported(peer, path):
    lines = peer("nm", "-D", "--defined-only", "--without-symbol-versions", path).splitlines()
    return {line.split()[2] for line in lines if line.split()[1] != "A"}


def test_the_plugin_exports_only_its_entry_points(kshark, peer):
    assert exported(peer, kshark.build / "weft-kernelshark.so") == {
        f"kshark_input_{name}" for name in ("check", "format", "initializer", "deinitializer")
    }
