"""merge --format lttng, read by babeltrace2 and held against LTTng's recording of the same run."""

import re
import struct
import subprocess
from collections import Counter, namedtuple

import perf_file
import pytest

Event = namedtuple("Event", "time name cpu context fields")
LINE = re.compile(
    r"\[(\d+)\.(\d+)\] \S+ (\S+): \{ cpu_id = (\d+) \}(?:, \{(.*?)\})??, \{([^{]*)\}$"
)
PAIR = re.compile(r'(\w+) = ("(?:[^"\\]|\\.)*"|\[.*? \]|[^, ]+)')
CLIENT = 247
# What the recorded values of prev_state become, for Trace Compass.
STATES = {0: 0, 256: 0, 1: 1, 2: 2, 128: 1026, 16: 64, 32: 64}
# LTTng 2.13 takes these from the wrong arguments of this kernel's tracepoints.
MISREAD = {"kvm_x86_entry": {"vcpu_id"}, "kvm_x86_cpuid": {"rax", "rbx", "rcx", "rdx"}}
UNKNOWN_TO_LTTNG = re.compile(
    r"task_rename|syscall_(entry|exit)_"
    r"(arch_prctl|clone3|getrandom|membarrier|rseq|rt_sigreturn|vfork)"
)


def pairs(text):
    return {
        name: value.strip('"') if not re.fullmatch(r"0|-?[1-9]\d*|0x\w+", value) else int(value, 0)
        for name, value in PAIR.findall(text or "")
    }


def read(peer, folder):
    lines = peer("babeltrace2", "--clock-seconds", "--no-delta", folder).splitlines()
    return [
        Event(int(it[1] + it[2]), it[3], int(it[4]), pairs(it[5]), pairs(it[6]))
        for it in map(LINE.match, lines)
        if it
    ]


def declared(peer, folder):
    """For each event name, each list of (field, type) that the metadata has for it."""
    text = peer("babeltrace2", "-o", "ctf-metadata", folder)
    found = {}
    for name, body in re.findall(r'event \{\s*name = "(.*?)";(.*?)\n\};', text, re.DOTALL):
        fields = []
        for line in body.partition("fields :=")[2].splitlines():
            if member := re.search(r" _?(\w+)(\[.*\])?;$", line):
                bits = re.search(r"size = (\d+)", line)
                signed = bool(re.search("signed = (1|true)", line))
                is_text = not bits or "UTF8" in line
                kind = (
                    "text" if is_text else (bits[1], signed, "base = 16" in line, bool(member[2]))
                )
                fields.append((member[1], kind))
        found.setdefault(name, []).append(fields)
    return found


@pytest.fixture(scope="module")
def export(weft, tmp_path_factory):
    made = {}

    def run(*args):
        if args not in made:
            made[args] = tmp_path_factory.mktemp("lttng") / "out"
            weft.run("merge", "--format", "lttng", "-o", made[args], *args)
        return made[args]

    return run


@pytest.fixture(scope="module")
def events(peer):
    known = {}

    def run(folder):
        if folder not in known:
            known[folder] = read(peer, folder)
        return known[folder]

    return run


def named(events, name):
    return [event for event in events if event.name == name]


def assert_switches_chain(events):
    """Trace Compass follows each CPU's thread in this way."""
    current = {}
    for event in events:
        if event.name == "sched_switch":
            assert current.get(event.cpu, event.fields["prev_tid"]) == event.fields["prev_tid"]
            current[event.cpu] = event.fields["next_tid"]
        elif event.name.startswith("syscall_entry") and "tid" in event.context:
            assert current[event.cpu] == event.context["tid"]


RUNS = [(run, file) for run in ("sched", "kvm-exits") for file in ("perf.data", "trace.dat")]


@pytest.mark.parametrize(("run", "file"), RUNS)
def test_names_and_types_are_lttngs(export, peer, lab, run, file):
    ours = declared(peer, export(lab / run / file) / "lab/kernel")
    theirs = declared(peer, lab / "sched/lttng/kernel") | declared(peer, lab / run / "lttng/kernel")
    # These need what only LTTng can read in the kernel.
    partial = ("syscall_", "sched_process_fork", "lttng_statedump_process_state")
    assert all(UNKNOWN_TO_LTTNG.fullmatch(name) for name in set(ours) - set(theirs))
    for name in set(ours) & set(theirs):
        for fields in ours[name]:
            fields = [it for it in fields if it[0] != "weft_supplied"]
            if name.startswith("syscall_entry") and [it[0] for it in fields] == ["args"]:
                continue
            expected = theirs[name][0]
            if name.startswith(partial):
                expected = [it for it in expected if it[0] in dict(fields)]
            assert fields == expected, name


@pytest.mark.parametrize(("run", "file"), RUNS)
def test_values_are_lttngs(export, events, lab, run, file):
    """In the workload's threads, every tracer sees the same events."""
    ours, theirs = events(export(lab / run / file)), events(lab / run / "lttng/kernel")
    tids = {246, 247, 248, 249, 258} if run == "sched" else {237, 238, 239}
    keys = {
        it.name: set(it.fields) - {"args", "weft_supplied"} - MISREAD.get(it.name, set())
        for it in ours
        if it.context.get("tid") in tids and not UNKNOWN_TO_LTTNG.fullmatch(it.name)
    }
    if file == "trace.dat" and "sched_process_fork" in keys:
        keys["sched_process_fork"] -= {"parent_pid", "child_pid"}  # It has no process ids.

    def stories(trace, states):
        told = {}
        for it in trace:
            if it.context.get("tid") in tids and it.name in keys:
                values = {key: it.fields[key] for key in keys[it.name]}
                if "prev_state" in values:
                    values["prev_state"] = states(values["prev_state"])
                told.setdefault((it.context["tid"], it.name), []).append((it.cpu, values))
        return told

    found, expected = stories(ours, int), stories(theirs, STATES.get)
    assert set(found) == set(expected) and sum(map(len, found.values())) > 4000
    for key, story in found.items():
        was_asked_for_twice = (file, key[1]) == ("perf.data", "kvm_x86_msr")
        assert story[:: 1 + was_asked_for_twice] == expected[key], key


@pytest.mark.parametrize("file", ["perf.data", "trace.dat"])
def test_system_calls_have_names_and_threads(export, events, lab, file):
    trace = events(export(lab / "sched" / file))
    calls = Counter(it.name for it in trace if it.context.get("tid") == CLIENT)
    assert calls["syscall_entry_getppid"] == calls["syscall_exit_getppid"] == 137
    assert_switches_chain(trace)


def test_the_dump_has_the_threads_that_perf_lists(export, events, lab):
    def dumped(folder):
        states = named(events(folder), "lttng_statedump_process_state")
        return {it.fields["tid"]: (it.fields["pid"], it.fields["name"]) for it in reversed(states)}

    ours, theirs = dumped(export(lab / "sched/perf.data")), dumped(lab / "sched/lttng/kernel")
    lasting = [tid for tid in theirs if tid < 230 and not theirs[tid][1].startswith("kworker")]
    assert len(lasting) > 50
    assert [ours[tid] for tid in lasting] == [theirs[tid] for tid in lasting]


@pytest.mark.parametrize(
    "path", ["sched/trace.dat", "sched/lttng", "formats/ftrace/text-events.txt"]
)
def test_the_scheduler_tells_the_same_story(weft, export, lab, path):
    def times(trace):
        rows = weft.json("sched", trace)["rows"]
        return {row["tid"]: (row["run_ns"], row["wait_ns"]) for row in rows}

    assert times(export(lab / path)) == times(lab / path)


@pytest.mark.parametrize(
    ("analysis", "path"),
    [
        ("syscalls", "sched/perf.data"),
        ("syscalls", "sched/trace.dat"),
        ("io", "sched/perf.data"),
        ("exits", "kvm-exits/trace.dat"),
    ],
)
def test_analyses_tell_the_same_story(weft, export, lab, analysis, path):
    def totals(trace):
        return sorted((row["count"], row["total_ns"]) for row in weft.json(analysis, trace)["rows"])

    assert totals(export(lab / path)) == totals(lab / path) != []


def test_userspace_lies_beside_the_kernel(export, events, peer, lab):
    out = export(lab / "sched/perf.data", lab / "sched/lttng")
    assert sorted(it.name for it in (out / "lab").iterdir()) == ["kernel", "ust"]
    assert len(named(events(out / "lab/ust"), "chain:request_begin")) == 10
    assert len(named(events(out / "lab/kernel"), "syscall_entry_getppid")) < 2 * 137
    assert_switches_chain(events(out / "lab/kernel"))
    kernel, ust = ((out / "lab" / it / "metadata").read_text() for it in ("kernel", "ust"))
    assert 'domain = "kernel"' in kernel and 'tracer_name = "lttng-modules"' in kernel
    assert 'domain = "ust"' in ust
    assert re.findall("uuid = .*", kernel) == re.findall("uuid = .*", ust)
    assert "sched_switch" in peer("babeltrace2", out)


def test_each_machine_has_its_own_trace_and_clock(weft, export, events, lab):
    inputs = lab / "host-guest/agent/host.dat", lab / "host-guest/agent/host-guest1.dat"
    out = export(*inputs)
    texts = [it.read_text() for it in out.glob("*/kernel/metadata")]
    assert len({re.search("uuid = .*", it)[0] for it in texts}) == 2
    recorded = [it["time_ns"] for it in weft.events("-e", "sched_waking", *inputs)]
    assert [it.time for it in named(events(out), "sched_waking")] == recorded != []


def test_xen_is_a_machine_whose_threads_are_vcpus(weft, export, events, lab):
    trace = lab / "xen/credit2-weights/trace.xen.zst"

    def times(path):
        rows = weft.json("sched", path)["rows"]
        return {it["comm"]: (it["run_ns"], it["wait_ns"]) for it in rows if it["comm"] != "d0v0"}

    assert times(export(trace)) == times(trace)
    written = events(export(trace))
    assert_switches_chain(written)
    woken = {(it.fields["comm"], it.fields["tid"]) for it in named(written, "sched_waking")}
    assert woken >= {("d0v0", 1), ("d0v1", 2), ("d1v0", 10001)}


def test_a_window_begins_with_who_is_running(weft, export, events, lab):
    trace = lab / "sched/trace.dat"
    window = ("--begin", "+0.3s", "--for", "100ms")
    written = events(export(trace, *window))
    recorded = weft.events(trace, *window)
    begin = weft.json("info", trace)["first_ns"] + 300_000_000
    assert (written[0].time, written[0].name) == (begin, "sched_switch")
    assert written[-1].time == recorded[-1]["time_ns"]
    assert_switches_chain(written)


def test_a_filter_keeps_the_switches_that_its_events_need(weft, export, events, lab):
    trace = lab / "sched/perf.data"
    out = export(trace, "--tid", CLIENT)
    assert {it.context.get("tid") for it in events(out) if "syscall" in it.name} == {CLIENT}
    assert_switches_chain(events(out))
    ours, theirs = (weft.json("sched", "--tid", CLIENT, it)["rows"][0] for it in (out, trace))
    assert ours["run_ns"] == theirs["run_ns"]
    assert_switches_chain(events(export(trace, "-e", "sys_enter")))


def per_process_recording(folder):
    """perf record -p 10: it sees the thread leave a CPU, but not come back."""
    common = perf_file.TICK_FORMAT.split(b"\n\n")[0].partition(b"format:")[2].decode()
    members = [("char prev_comm[16]", 16), ("int prev_pid", 4), ("int prev_prio", 4)]
    members += [("long prev_state", 8), ("char next_comm[16]", 16), ("int next_pid", 4)]
    formats = b""
    for number, name, fields in (
        (1, "sched_switch", [*members, ("int next_prio", 4)]),
        (2, "sys_enter_getppid", [("int __syscall_nr", 4)]),
    ):
        text, offset = f"name: {name}\nID: {number}\nformat:{common}\n\n", 8
        for field, size in fields:
            text += f"\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
            offset += size
        text += '\nprint fmt: ""\n'
        formats += struct.pack("<Q", len(text)) + text.encode()
    kinds = [perf_file.Attribute(perf_file.USUAL | perf_file.RAW, 2, it) for it in (1, 2)]
    file = perf_file.PerfFile(*kinds)
    file.describe_tick()
    head = file.features[perf_file.TRACING_DATA].partition(b"test\0")[0] + b"test\0"
    file.features[perf_file.TRACING_DATA] = head + struct.pack("<I", 2) + formats + bytes(16)
    file.record(73, struct.pack("<QQ16s", 1, 10, b"app"))
    file.comm(0, 10, "app")
    for time, cpu in ((1000, 0), (5000, 1), (9000, 0)):
        call = struct.pack("<IH2xii", 12, 2, 10, 110)
        leave = struct.pack("<IH2xi16siiq16sii4x", 68, 1, 10, b"app", 10, 120, 1, b"other", 20, 120)
        file.sample(time, cpu=cpu, event=2, tail=call)
        file.sample(time + 500, cpu=cpu, event=1, tail=leave)
    return file.save(folder)


def test_a_recording_of_one_process_gets_its_switch_ins(export, events, tmp_path):
    written = events(export(per_process_recording(tmp_path)))
    assert_switches_chain(written)
    assert [it.fields for it in named(written, "syscall_entry_getppid")] == [{}] * 3
    switches = [
        (it.time, it.cpu, it.fields["next_tid"], "weft_supplied" in it.fields)
        for it in named(written, "sched_switch")
    ]
    # Nothing says how long the other thread ran.
    assert switches == [
        step
        for time, cpu in ((1000, 0), (5000, 1), (9000, 0))
        for step in (
            (time, cpu, 10, True),
            (time + 500, cpu, 20, False),
            (time + 500, cpu, 0, True),
        )
    ]


@pytest.mark.parametrize(
    "path", ["formats/perf/lost.data", "formats/lttng/discarded", "xen/lost-records/trace.xen.zst"]
)
def test_loss_is_counted_as_lttng_counts_it(weft, export, lab, path):
    done = subprocess.run(["babeltrace2", export(lab / path)], capture_output=True, check=True)
    counts = re.findall(rb"discarded (\d+) event", done.stderr)
    assert sum(map(int, counts)) == weft.json("info", lab / path)["lost"] > 0


def test_without_switches_each_event_brings_its_thread(export, events, tmp_path):
    steps = ((10, 0), (11, 0), (11, 1))
    text = "".join(
        f"  app-{tid}  [00{cpu}] ..... 5.00000{at}: tracing_mark_write: hello\n"
        for at, (tid, cpu) in enumerate(steps)
    )
    (tmp_path / "trace").write_text("# tracer: nop\n" + text)
    switches = named(events(export(tmp_path / "trace")), "sched_switch")
    assert [(it.fields["next_tid"], it.cpu) for it in switches] == [*steps[:2], (0, 0), steps[2]]


def test_a_lone_interrupt_exit_is_left_out(export, events, tmp_path):
    lines = ["irq_handler_exit: irq=4 ret=handled", "irq_handler_entry: irq=4 name=tty"] * 2
    text = "".join(f"  app-10  [000] d.h1. 5.00000{at}: {it}\n" for at, it in enumerate(lines))
    (tmp_path / "trace").write_text("# tracer: nop\n" + text)
    names = [it.name for it in events(export(tmp_path / "trace")) if it.name.startswith("irq")]
    assert names == ["irq_handler_entry", "irq_handler_exit", "irq_handler_entry"]


def test_a_machine_name_cannot_leave_the_folder(export, lab):
    trace = lab / "formats/perf/plain.data"
    out = export(trace, "--machine-of", "plain.data=../up")
    assert [it.name for it in out.iterdir()] == ["_._up"]


def test_an_export_is_replaced_only_by_force(weft, lab, tmp_path):
    command = ("merge", "--format", "lttng", "-o", tmp_path / "out", lab / "formats/ftrace/v7.dat")
    weft.run(*command)
    assert "--force" in weft.run(*command, status=1).err
    weft.run(*command, "--force")
    assert "--split" in weft.run(*command, "--split", status=2).err
