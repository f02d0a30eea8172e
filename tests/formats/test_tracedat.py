"""trace.dat: real recordings against trace-cmd, and built files for the rest."""

import os
import random
import re

import pytest
import tracedat_file as dat
from tracedat_file import TraceDat

FORMS = ["v6", "v7", "v7-zlib"]


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "trace.dat").write_bytes(data)
        return tmp_path / "trace.dat"

    return write


def named(events, name):
    return [event for event in events if event["name"] == name]


def values(events):
    return [event["fields"]["value"] for event in named(events, "sample")]


def times(events):
    return [event["time_ns"] for event in named(events, "sample")]


def report(peer, path, *options):
    """(time, CPU, thread, name, the rest) of each event."""
    pattern = r"-(\d+) +\[(\d+)\] *(\d+)\.(\d{9}): (\w+): *(.*)"
    return [
        (int(seconds + ns), int(cpu), int(tid), name, rest)
        for tid, cpu, seconds, ns, name, rest in re.findall(
            pattern, peer("trace-cmd", "report", "-t", *options, path)
        )
    ]


@pytest.mark.parametrize(
    "name",
    [
        "formats/ftrace/v6.dat",
        "formats/ftrace/v6-as-v7.dat",
        "formats/ftrace/v7.dat",
        "formats/ftrace/v7-zstd.dat",
        "formats/ftrace/instance.dat",
        "formats/ftrace/instance-v6.dat",
        "formats/ftrace/function-graph.dat",
        "formats/ftrace/dropped.dat",
        "kvm-exits/trace.dat",
        "host-guest/agent/host-guest1.dat",
    ],
)
def test_events_are_those_of_trace_cmd(weft, lab, peer, name):
    ours = [e for e in weft.events(lab / name) if not e["name"].startswith("weft:")]
    theirs = sorted(report(peer, lab / name, "-R"), key=lambda row: row[:4])
    ours.sort(key=lambda e: (e["time_ns"], e["cpu"], e["tid"], e["name"]))
    assert [(e["time_ns"], e["cpu"], e["tid"], e["name"]) for e in ours] == [t[:4] for t in theirs]
    compared = 0
    for event, (*_, rest) in zip(ours, theirs, strict=True):
        for key, number in re.findall(r"(\w+)=(0x[0-9a-f]+|-?[1-9]\d*)(?= |$)", rest):
            # trace-cmd prints these in hex with no prefix.
            if event["name"] not in ("kvm_cpuid", "kvm_msr") and key in event["fields"]:
                assert event["fields"][key] % 2**32 == int(number, 0) % 2**32, (event, key)
                compared += 1
    assert compared or "dropped" in name


def test_values_have_the_kernels_names(weft, lab):
    text = weft.run("print", lab / "sched/trace.dat").out
    for word in "R+", "TIMER", "handled", "rt_sigprocmask", "tick_sched_timer":
        assert word in text
    assert "npf" in weft.run("print", lab / "kvm-exits/trace.dat").out


@pytest.mark.parametrize("name", ["instance.dat", "instance-v6.dat"])
def test_an_instance_is_named(weft, lab, name):
    events = weft.events(lab / "formats/ftrace" / name)
    inside = [e["name"] for e in events if e.get("context", {}).get("instance") == "second"]
    assert inside == ["sys_enter_getppid"] * 20


def test_kprobes(weft, lab):
    path = lab / "formats/ftrace/kprobe.dat"
    paths = [e["fields"]["path"] for e in named(weft.events(path), "open")]
    assert paths == ["/etc/ld.so.cache", "/lib/x86_64-linux-gnu/libc.so.6", ""]
    assert "do_sys_openat2" in weft.lines("print", path)[0]


def test_stacks(weft, lab, peer):
    path = lab / "formats/ftrace/stack.dat"
    theirs = re.findall(r"^=> \S+ \((\w+)\)", peer("trace-cmd", "report", path), re.MULTILINE)
    ours = [a for e in named(weft.events(path), "kernel_stack") for a in e["fields"]["caller"]]
    assert ours == [int(address, 16) for address in theirs]
    assert "__schedule" in weft.lines("print", path)[1]


def test_dropped_events(weft, lab):
    info = weft.json("info", lab / "formats/ftrace/dropped.dat")
    assert (info["events"], info["lost"]) == (1321, 4680)


@pytest.mark.parametrize("long", [4, 8])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", FORMS)
def test_each_kind_of_record(weft, peer, save, form, order, long):
    file = TraceDat(order, long)
    file.options = [(999, b"from the future"), (dat.UNAME, b"Linux box 6.9.0 s390x\0")]
    discarded = file.header(29, 5) + file.pack("I", 12) + bytes(8)
    first = file.page(
        1000,
        file.sample(-1, "short"),
        file.sample(2, "long" * 50),
        discarded,
        file.wide_time(30, 2**30),
        file.sample(3),
        file.wide_time(31, 2**40),
        file.sample(4, delta=0),
    )
    file.cpus = [[], [first], [file.page(1015, file.sample(5, delta=0))]]
    path = save(file.as_form(form))
    events = weft.events(path)
    assert [(e["time_ns"], e["cpu"], e["fields"]["value"]) for e in events] == [
        (1010, 1, -1),
        (1015, 2, 5),
        (1020, 1, 2),
        (1035 + 2**30, 1, 3),
        (2**40, 1, 4),
    ]
    assert [e["fields"]["word"] for e in events[:3]] == ["short", "", "long" * 50]
    assert {(e["tid"], e["comm"], e["machine"]) for e in events} == {(dat.TID, "two words", "box")}
    if form == "v6" and long == 8:
        assert [row[0] for row in report(peer, path)] == times(events)


def test_a_loss_stands_at_the_start_of_its_gap(weft, save):
    file = TraceDat()
    file.cpus = [
        [
            file.page(1000, file.sample(0)),
            file.page(5000, file.sample(1), lost=77),
            file.page(9000, file.sample(2), lost=0),
        ]
    ]
    losses = named(weft.events(save(file.version_6()), "--internal"), "weft:lost")
    assert [(e["time_ns"], e["fields"]["end_ns"], e["fields"]["events"]) for e in losses] == [
        (1010, 5000, 77),
        (5010, 9000, 0),
    ]


@pytest.mark.parametrize(("order", "long"), [("<", 8), (">", 4)])
def test_trace_printk(weft, save, order, long):
    file = TraceDat(order, long)
    file.kallsyms = "c0001000 T first\nc0002000 T second\nc0003000 T _etext\n"
    file.printk = (
        '0x10 : "%d %5s|%-4x|%c %llu %lu%% \\"%*d\\" %ps %pS %pI4\\n"\n'
        '0x20 : "plain 100%"\n'
        '0x30 : "%d and %d"\n'
    )
    arguments = file.pack("i", -7) + b"abcd\0\0\0\0" + file.pack("I", 0xAB) + b"z\0\0\0"
    arguments += file.pack("QLiiLL", 2**40, 99, 3, 5, 0xC0001000, 0xC0002010) + b"10.0.0.1\0"
    records = [
        file.record(dat.BPRINT, file.pack("LL", 1, 0x10) + arguments),
        file.record(dat.BPUTS, file.pack("LL", 1, 0x20)),
        file.record(dat.BPRINT, file.pack("LLi", 1, 0x30, 1)),
        file.record(dat.BPRINT, file.pack("LLi", 1, 0x40, 255)),
    ]
    file.cpus = [[file.page(0, *records)]]
    assert [e["fields"]["buf"] for e in weft.events(save(file.version_6()))] == [
        f'-7  abcd|ab  |z {2**40} 99% "  5" first second+0x10 10.0.0.1\n',
        "plain 100%",
        "1 and %d",
        "(no format for 0x40) 000000ff",
    ]


def test_an_old_kernels_stack_ends_at_its_mark(weft, save):
    file = TraceDat(long=4)
    file.cpus = [[file.page(0, file.record(dat.STACK, file.pack("iLLLL", 0, 5, 6, 2**32 - 1, 7)))]]
    assert weft.events(save(file.version_6()))[0]["fields"]["caller"] == [5, 6]


@pytest.mark.parametrize("interpolates", [0, 1])
def test_times_are_corrected_as_by_trace_cmd(weft, peer, save, interpolates):
    file = TraceDat()
    samples = [(2000, 10**9), (4000, 10**9 + 333), (7000, 10**9 - 50)]
    shift = file.pack("QIII", 7, interpolates, 1, len(samples))
    shift += file.pack(
        "12q", *[s[0] for s in samples], *[s[1] for s in samples], *[3] * 3, *[1] * 3
    )
    file.options = [
        (dat.TIME_SHIFT, shift),
        (dat.TSC2NSEC, file.pack("IIQ", 878167365, 31, 12345)),
        (dat.OFFSET, b"-500\0"),
        (dat.DATE, b"0x5f5e100\0"),
    ]
    file.cpus = [file.counting_pages(9)]
    path = save(file.version_6())
    ours = times(weft.events(path))
    assert len(ours) == 9 and ours == [row[0] for row in report(peer, path)]


@pytest.mark.parametrize("form", FORMS)
def test_a_window_has_the_same_events_as_the_whole(weft, save, form):
    file = TraceDat()
    file.cpus = [file.counting_pages(101), file.counting_pages(7, start=50_500)]
    path = save(file.as_form(form))
    whole = times(weft.events(path))
    for begin in 0, 1010, 1011, 50_000, 52_010, 52_011, 101_010:
        part = weft.events(path, "--begin", f"0.{begin:09}")
        assert times(part) == [time for time in whole if time >= begin]


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_file_keeps_its_cpus_apart(weft, save, form):
    file = TraceDat()
    file.cpus = [file.counting_pages(8), [], file.counting_pages(8, start=1500)]
    data = file.as_form(form)
    path = save(data[: -200 if form == "v7-zlib" else -2 * dat.PAGE - 200])
    done = weft.run("info", path, status=3)
    assert "offset" in done.err and str(path) in done.err
    events = weft.events(path, status=3)
    assert values([e for e in events if e["cpu"] == 0]) == list(range(8))
    kept = values([e for e in events if e["cpu"] == 2])
    assert 4 <= len(kept) < 8 and kept == list(range(len(kept)))


def test_a_real_file_without_its_table_of_cpus(weft, lab, save):
    whole = lab / "formats/ftrace/instance.dat"

    def essence(events):
        return [(e["time_ns"], e["cpu"], e["fields"]) for e in events]

    cut = weft.events(save(whole.read_bytes()[:-205]), status=3)
    assert essence(cut) == essence(weft.events(whole))


@pytest.mark.parametrize("form", FORMS)
def test_no_cut_goes_unnoticed(weft, save, form):
    file = TraceDat()
    file.cpus = [file.counting_pages(3), file.counting_pages(3)]
    data = file.as_form(form)
    for size in [11, 17, 40, *random.Random(1).sample(range(len(data)), 25)]:
        assert "offset" in weft.run("info", save(data[:size]), status=(1, 3)).err


def test_reading_goes_on_at_the_next_page(weft, save):
    file = TraceDat()
    pages = file.counting_pages(6)
    pages[1] = file.pack("QL", 2000, 5000).ljust(dat.PAGE, b"\0")
    pages[3] = file.page(4000, file.sample(3), file.header(0, 1) + file.pack("I", 9999))
    pages[4] = file.page(5000, file.record(dat.SAMPLE, b""))
    file.cpus = [pages]
    events = weft.events(save(file.version_6()), "--internal", status=3)
    assert values(events) == [0, 2, 3, 5]
    gaps = [(e["time_ns"], e["fields"]["end_ns"]) for e in named(events, "weft:damage")]
    assert gaps == [(1010, 3000), (4010, 5000), (5000, 6000)]


@pytest.mark.parametrize("at", [0, 4, 20])
def test_reading_goes_on_at_the_next_chunk(weft, save, at):
    file = TraceDat()
    pages = file.counting_pages(6)
    file.cpus = [pages]
    data = bytearray(file.version_7(compressed=True))
    at += data.index(file.block(pages[2] + pages[3]))
    data[at : at + 4] = b"\xff" * 4
    assert values(weft.events(save(data), status=3)) == [0, 1, 4, 5]


def test_a_spoiled_size_does_not_repeat_another_cpus_events(weft, save):
    file = TraceDat()
    file.cpus = [file.counting_pages(2), file.counting_pages(2)]
    data = bytearray(file.version_6())
    at = data.index(b"flyrecord") + 18
    data[at : at + 8] = file.pack("Q", 4 * dat.PAGE)
    assert [e["cpu"] for e in weft.events(save(data), status=3)] == [0, 1, 0, 1]


def test_an_event_with_a_spoiled_format_keeps_its_bytes(weft, save):
    file = TraceDat()
    file.formats.append(dat.event_format("bad", 101, [('int "x', 8, 4, 1)]))
    file.cpus = [[file.page(0, file.record(101, b"\1\2\3\4"), file.sample(9))]]
    path = save(file.version_6())
    events = weft.events(path, status=3)
    assert named(events, "unknown")[0]["fields"] == {"id": 101, "bytes": [1, 2, 3, 4]}
    assert values(events) == [9]
    assert "the format of bad is left out" in weft.run("info", path, status=3).err


def with_instances(file, count):
    """In version 7, with `count` more instances, which all claim the pages of the first."""
    data = file.version_7()
    before, _, table = data[:-14].rpartition(b"\0local\0")
    section, start = before[:-30], before[-8:]
    names = [b"", *(b"i%d" % number for number in range(count))]
    options = [(dat.BUFFER, start + name + b"\0local\0" + table) for name in names]
    return section + bytes(8) + file.sized("Q", file.packed_options([*options, (0, bytes(8))]))


def test_a_high_event_id_takes_little_memory(weft, save):
    def peak_kilobytes(number):
        file = TraceDat()
        file.formats.append(dat.event_format("high", number, [("int value", 8, 4, 1)]))
        file.cpus = [[file.page(0, file.record(number, bytes(4)), file.record(999, bytes(4)))]]
        path = save(with_instances(file, 127))
        assert {"high", "unknown"} <= {it["name"] for it in weft.events(path, status=(0, 3))}
        return os.wait4(os.posix_spawn(weft.path, ["weft", "info", path], os.environ), 0)[
            2
        ].ru_maxrss

    assert peak_kilobytes(65535) < peak_kilobytes(101) + 20_000


def test_instances_and_formats_have_a_joint_limit(weft, save):
    file = TraceDat()
    file.formats += [dat.event_format(f"e{number}", number, []) for number in range(200, 4200)]
    file.cpus = [file.counting_pages(1)]
    assert "over the limit" in weft.run("info", save(with_instances(file, 127)), status=1).err


def test_lost_formats_can_be_borrowed(weft, save, tmp_path):
    file = TraceDat()
    file.cpus = [file.counting_pages(2)]
    data = file.version_7(compressed=True)
    (tmp_path / "other.dat").write_bytes(data)
    (tmp_path / "events/test/sample").mkdir(parents=True)
    (tmp_path / "events/test/sample/format").write_bytes(file.formats[0])
    block = file.block(file.parts()[2])
    path = save(data.replace(block, block[:20] + bytes(len(block) - 20)))
    assert len(named(weft.events(path, status=3), "unknown")) == 2
    for lender in tmp_path / "other.dat", tmp_path:
        assert values(weft.events(path, "--event-formats", lender, status=3)) == [0, 1]


@pytest.mark.parametrize("form", FORMS)
def test_a_latency_tracers_text(weft, save, form):
    text = "# tracer: irqsoff\n      ps-6143    2d...    7us!: lock <-caller\n"
    (event,) = weft.events(save(TraceDat().as_form(form, text=text)))
    assert (event["time_ns"], event["cpu"], event["fields"]["ip"]) == (7000, 2, "lock")


@pytest.mark.parametrize(
    ("at", "byte", "complaint"),
    [(10, ord("9"), "neither 6 nor 7"), (15, 3, "page size"), (18, ord("x"), "zstd nor zlib")],
)
def test_a_strange_header_is_refused(weft, save, at, byte, complaint):
    data = bytearray(TraceDat().version_7())
    data[at] = byte
    assert complaint in weft.run("info", save(data), status=1).err


def test_a_recording_of_nothing_is_no_error(weft, save):
    file = TraceDat()
    file.cpus = [[], []]
    for form in FORMS:
        assert weft.json("info", save(file.as_form(form)))["events"] == 0


def gaps(weft, path, status=3):
    events = weft.events(path, "--internal", "-e", "weft:*", status=status)
    return [(e["cpu"], e["time_ns"], e["fields"]["end_ns"]) for e in events]


@pytest.mark.parametrize(
    ("page", "gap"), [(0, (510, 2000)), (2, (2010, 4000)), (3, (3010, 9510))], ids=str
)
def test_a_zeroed_page_is_a_gap_to_the_next_event_or_the_end(weft, save, page, gap):
    file = TraceDat()
    file.cpus = [file.counting_pages(4), file.counting_pages(10, start=500)]
    file.cpus[0][page] = bytes(dat.PAGE)
    assert gaps(weft, save(file.version_6())) == [(0, *gap)]


@pytest.mark.parametrize("form", ["v6", "v7"])
def test_cpus_after_a_cut_are_unknown_to_the_end(weft, save, form):
    file = TraceDat()
    file.cpus = [file.counting_pages(9), file.counting_pages(4), file.counting_pages(2)]
    data = file.as_form(form)
    cut = data[: len(data) // dat.PAGE * dat.PAGE - 4 * dat.PAGE]
    assert gaps(weft, save(cut)) == [(2, 1010, 9010), (1, 2010, 9010)]


def statistics(cpu, entries=0, read=0, dropped=0):
    text = f"CPU: {cpu}\nentries: {entries}\ndropped events: {dropped}\nread events: {read}\n\0"
    return dat.CPUSTAT, text.encode()


def test_a_buffer_that_filled_up_is_unknown_from_then_on(weft, save):
    file = TraceDat()
    file.cpus = [file.counting_pages(2), file.counting_pages(9)]
    file.options = [statistics(0, entries=2, dropped=70), statistics(1, entries=9)]
    path = save(file.version_6())
    assert gaps(weft, path, status=0) == [(0, 2010, 9010)]
    assert weft.json("info", path)["lost"] == 70


@pytest.mark.parametrize(("pages", "counted"), [(1, 200), (1, 201), (200, 40000), (200, 90000)])
def test_the_statistics_tell_of_missing_events(weft, save, pages, counted):
    file = TraceDat()
    file.cpus = [
        [file.page(10000 * n + 1, *[file.record(dat.SAMPLE, bytes(8))] * 200) for n in range(pages)]
    ]
    file.options = [statistics(0, entries=1, read=counted - 1)]
    said = weft.run("info", save(file.version_6())).err
    missing = counted - 200 * pages
    assert f"by {missing} of {counted}" in said if missing else not said


def test_a_system_calls_bytes_are_not_cut_at_a_zero(weft, save):
    file = TraceDat()
    printed = '"(%s)", __print_dynamic_array(__buf_val, 1)'
    file.formats = [
        dat.event_format("x", dat.SAMPLE, [("__data_loc char[] __buf_val", 8, 4, 0)], printed)
    ]
    file.cpus = [[file.page(1, file.record(dat.SAMPLE, file.pack("I", 3 << 16 | 12) + b"a\0b"))]]
    assert weft.events(save(file.version_6()))[0]["fields"] == {"__buf_val": [97, 0, 98]}


KERNEL = 0xFFFFFFFF81000000


def kallsyms(**offsets):
    return "".join(f"{KERNEL + offset:x} T {name}\n" for name, offset in offsets.items())


@pytest.mark.parametrize(
    ("info", "name"),
    [
        (":# Current\n", "second"),
        (f":{KERNEL + 0x2000:x}\t[kernel]\n", "first"),
        (":text delta:\t4\n", None),
    ],
)
def test_addresses_of_an_earlier_boot(weft, save, info, name):
    file = TraceDat()
    file.kallsyms = kallsyms(_text=0x1000, first=0x1100, second=0x2100, _etext=0x2200)
    file.formats = [dat.event_format("x", dat.SAMPLE, [("void * ip", 8, 8, 0)], '"%ps", REC->ip')]
    file.options = [(dat.LAST_BOOT_INFO, info.encode() + b"\0")]
    file.cpus = [[file.page(1, file.record(dat.SAMPLE, file.pack("Q", KERNEL + 0x2100)))]]
    printed = weft.run("print", save(file.version_6())).out
    assert [word for word in ("first", "second") if word in printed] == ([name] if name else [])


def raw_calls(machine, *calls, long=8):
    """Each call is its number at the entry, its number at the exit, and its result."""
    file = TraceDat(long=long)
    file.system = b"raw_syscalls"
    number, result = ("long id", 8, long, 1), ("long ret", 8 + long, long, 1)
    file.formats = [
        dat.event_format("sys_enter", 1, [number]),
        dat.event_format("sys_exit", 2, [number, result]),
    ]
    file.options = [(dat.UNAME, f"Linux box 6.12.0 {machine}\0".encode())]
    records = []
    for entered, left, value in calls:
        records.append(file.record(1, file.pack("L", entered)))
        records.append(file.record(2, file.pack("LL", left, value % 256**long)))
    file.cpus = [[file.page(1, *records)]]
    return file.version_6()


@pytest.mark.parametrize(
    ("machine", "calls", "names"),
    [
        ("x86_64", [(457, 457, 0), (462, 462, 0)], {"statmount", "mseal"}),
        ("i686", [(5, 5, 3)], {"open"}),
        ("armv7l", [(0xF0005, 0xF0005, 0)], {"set_tls"}),
        ("x86_64", [(59, 59, -2), (5, 5, 0)], {"execve", "fstat"}),
        (
            "x86_64",
            [(59, 11, 0), (5, 5, 3), (11, 59, 0), (3, 3, 0)],
            {"execve", "open (32-bit)", "execve (32-bit)", "close"},
        ),
    ],
)
def test_raw_calls_have_the_names_of_their_program(weft, save, machine, calls, names):
    path = save(raw_calls(machine, *calls, long=8 if machine == "x86_64" else 4))
    assert {row["key"] for row in weft.json("syscalls", path)["rows"]} == names


def test_an_entry_with_its_return_address_begins_a_call(weft, save):
    file = TraceDat()
    file.kallsyms = kallsyms(first=0x1000, _etext=0x1100)
    fields, printed = [("unsigned long func", 8, 8, 0)], '"%ps", (void *)REC->func'
    file.formats = [
        dat.event_format("fgraph_retaddr_entry", 1, fields, printed),
        dat.event_format("funcgraph_exit", 2, fields, printed),
    ]
    file.cpus = [[file.page(1, *(file.record(n, file.pack("Q", KERNEL + 0x1000)) for n in (1, 2)))]]
    rows = weft.json("spans", save(file.version_6()))["rows"]
    assert [(row["key"], row["total_ns"]) for row in rows] == [("first", 10)]
