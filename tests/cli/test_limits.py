"""The stated limits, from both sides, and text in a trace that would like to be more than text."""

import csv
import gzip
import io
import json
import re
import resource
import struct
import subprocess

import perf_file
import pytest
import test_ctf as ctf
import test_xen as xen
import tracedat_file as dat
from story import Story
from test_gdb import Tfile

MIB = 1 << 20
STREAMS = 4096


def saved(folder, data):
    (folder / "input").write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / "input"


def ctf_event(folder, fields, data):
    return ctf.write(folder, ctf.BARE + f"event {{ name = e; fields := {fields}; }};", s=data)


def ctf_metadata_size(folder, size):
    text = ctf.BARE + "event { name = e; fields := struct { u8 a; }; };"
    return ctf.write(folder, text.ljust(size), s=b"1")


def ctf_nesting(folder, levels):
    return ctf_event(folder, "struct { " * (levels - 1) + "u8" + " a; }" * (levels - 1), b"1")


def ctf_dimensions(folder, count):
    return ctf_event(folder, f"struct {{ u8 a{'[1]' * count}; }}", b"1")


def ctf_string(folder, size):
    return ctf_event(folder, "struct { string a; }", b"x" * size + b"\0")


def ctf_lengths(folder, count):
    fields = "".join(f"u8 n{i}; u8 a{i}[n{i}];" for i in range(count))
    return ctf_event(folder, f"struct {{ {fields} }}", bytes(count))


def ctf_empty_elements(folder, count):
    return ctf_event(folder, "struct { u32 n; struct {} a[n]; }", struct.pack("<I", count))


def ctf_streams(folder, count):
    streams = {f"s{cpu}": ctf.packet(0, 0, 99999, ctf.ticks(cpu), cpu=cpu) for cpu in range(count)}
    return ctf.write(folder, ctf.metadata(), **streams)


def dat_cpus(folder, count):
    file = dat.TraceDat()
    file.cpus = [
        [file.page(cpu, file.sample(cpu))] if cpu < STREAMS else [] for cpu in range(count)
    ]
    return saved(folder, file.version_6())


def dat_fields(folder, count):
    file = dat.TraceDat()
    file.formats = [dat.event_format("wide", 101, [(f"u8 f{i}", 8, 1, 0) for i in range(count)])]
    file.cpus = [[file.page(0, file.record(101, b"1"))]]
    return saved(folder, file.version_6())


def dat_format_size(folder, size):
    file = dat.TraceDat()
    file.formats[0] = file.formats[0].ljust(size)
    file.cpus = [file.counting_pages(1)]
    return saved(folder, file.version_6())


def perf_cpus(folder, count):
    file = perf_file.PerfFile()
    for cpu in range(max(count - STREAMS, 0), count):
        file.sample(1 + cpu, cpu=cpu)
    return file.save(folder)


def perf_kinds(folder, count):
    file = perf_file.PerfFile(*[perf_file.Attribute()] * count)
    file.sample(1)
    return file.save(folder)


def xen_cpus(folder, count):
    cpus = range(max(count - STREAMS, 0), count)
    return saved(folder, b"".join(xen.wakes(cpu, [1 + cpu]) for cpu in cpus))


def ftrace_cpus(folder, count):
    story = Story()
    for cpu in range(count):
        story.switch(cpu, cpu, 1 + cpu)
    return story.save(folder / "input")


def ftrace_line(folder, size):
    story = Story()
    story.event(0, 0, "note: short")
    story.event(1, 0, "note: " + "x" * size)
    return story.save(folder / "input")


def csv_row(folder, size):
    return saved(folder, f"time,text\n1.5,short\n2.5,{'x' * size}\n")


def csv_columns(folder, count):
    names = "".join(f",c{i}" for i in range(count - 1))
    return saved(folder, f"time{names}\n1.5{',1' * (count - 1)}\n")


def json_line(folder, size):
    return saved(folder, f'{{"time": 1.5}}\n{{"time": 2.5, "text": "{"x" * size}"}}\n')


def log_kinds(folder, count):
    return saved(folder, "time,event\n" + "".join(f"1.5,e{i}\n" for i in range(count)))


def gdb_definitions(folder, size):
    file = Tfile().add(0x1000)
    file.header = file.header[:-1] + (b"tdesc " + b" " * 1017 + b"\n") * (size // 1024) + b"\n"
    return saved(folder, file.data())


def gdb_frame(folder, size):
    blocks = [(i << 16, b"x" * 32768) for i in range(size // 32768)]
    return saved(folder, Tfile().add(0x1000).add(0x1000, memory=blocks).data())


LIMITS = [
    (ctf_metadata_size, 32 * MIB, 32 * MIB + 1, "limit of 32 MB"),
    (ctf_nesting, 64, 66, "limit of 64"),
    (ctf_dimensions, 60, 50000, "limit of 64"),
    (ctf_string, 15 * MIB, 17 * MIB, "limit of 16 MB"),
    (ctf_lengths, 4096, 4097, "limit of 4096"),
    (ctf_empty_elements, 65536, 65537, "limit"),
    (ctf_streams, 1, 16385, "limit of 16384"),
    (dat_cpus, 16384, 16385, "limit of 16384"),
    (dat_fields, 1024, 1025, "limit of 1024"),
    (dat_format_size, MIB, MIB + 1, "limit of 1 MiB"),
    (perf_cpus, 16384, 16385, "a sample fits none"),
    (perf_kinds, 65536, 65537, "limit of 65536"),
    (xen_cpus, 16384, 16385, "no window begins here"),
    (ftrace_line, MIB - 100, MIB, "limit of 1 MiB"),
    (csv_row, MIB - 100, 2 * MIB, "limit of 1048576"),
    (csv_columns, 10000, 10001, "more than 10000"),
    (json_line, MIB - 100, 2 * MIB, "limit of 1048576"),
    (log_kinds, 50000, 50001, "limits are 50000"),
    (gdb_definitions, 15 * MIB, 17 * MIB, "limit of 16777216"),
    (gdb_frame, 7 * MIB, 9 * MIB, "at most 8388608"),
]


@pytest.mark.parametrize(
    ("build", "within", "past", "cause"), LIMITS, ids=[row[0].__name__ for row in LIMITS]
)
def test_a_limit_is_where_it_is_said_to_be(weft, tmp_path, build, within, past, cause):
    assert weft.json("info", build(tmp_path, within))["events"] > 0
    path = build(tmp_path, past)
    lines = weft.run("info", path, status=(1, 3)).err.splitlines()
    assert any(str(path) in line and cause in line for line in lines), lines


@pytest.mark.parametrize("form", ["gzip", "zstd"])
def test_data_that_expands_without_end_is_refused(weft, tmp_path, form):
    zstd = subprocess.run(["zstd"], input=bytes(MIB), capture_output=True, check=True).stdout
    piece = gzip.compress(bytes(MIB)) if form == "gzip" else zstd
    (line,) = weft.run("info", saved(tmp_path, piece * 4096), status=1).err.splitlines()
    assert "expands past the limit of 500 times" in line


@pytest.mark.parametrize("build", [ctf_streams, dat_cpus, perf_cpus, xen_cpus, ftrace_cpus])
def test_4096_streams_with_1024_descriptors(weft, tmp_path, build):
    usual = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))}
    (tmp_path / "in").mkdir()
    trace = build(tmp_path / "in", STREAMS)
    rate = xen.ONE_CYCLE_A_NS if build is xen_cpus else ()
    weft.run("merge", "-o", tmp_path / "out", trace, *rate, **usual)
    for arguments in (trace, *rate), (tmp_path / "out",):
        assert weft.json("info", *arguments, **usual)["events"] == STREAMS
        assert [event["cpu"] for event in weft.events(*arguments, **usual)] == [*range(STREAMS)]


# A formula, a terminal's escape in its 7-bit and 8-bit forms, a bell, a rub-out, and bad UTF-8.
UNRULY = b"=\x1b[2J\xc2\x9b\x07\x7f\x9b\xff"


def unruly_ctf(folder):
    text = ctf.metadata(host="@").replace("name = say", 'name = "@"')
    text = text.replace("u32 _n; }; };\n", 'enum : u32 { "@" = 1 } _n; }; };\n')
    body = struct.pack("<BQ", 1, 5) + UNRULY + b"\0" + struct.pack("<I", 1)
    return ctf.write(folder, text.encode().replace(b"@", UNRULY), s=ctf.packet(0, 0, 9, body))


def unruly_tracedat(folder):
    file = dat.TraceDat()
    file.formats[0] = file.formats[0].replace(b"sample", UNRULY)
    file.options = [(dat.UNAME, b" ".join([b"Linux", UNRULY, UNRULY, UNRULY]) + b"\0")]
    file.cpus = [[file.page(0, file.sample(1, "@" * len(UNRULY)))]]
    data = file.version_6().replace(b"two words", UNRULY[:9])
    return saved(folder, data.replace(b"@" * len(UNRULY), UNRULY))


def unruly_perf(folder):
    file = perf_file.PerfFile(perf_file.Attribute(perf_file.USUAL | perf_file.RAW, 2, 77))
    file.describe_tick(UNRULY)
    file.features[perf_file.HOSTNAME] = file.pack("I16s", 16, UNRULY)
    file.comm(1, 10, "@" * len(UNRULY))
    file.sample(2, tail=file.tick(1, UNRULY))
    return saved(folder, file.as_file().replace(b"@" * len(UNRULY), UNRULY))


def unruly_ftrace(folder):
    story = Story({1: "@", 2: "@"})
    story.switch(0, 0, 1)
    story.event(1, 0, "tracing_mark_write: @_begin 1")
    story.enter(2, 0, "read")
    story.event(3, 0, "irq_handler_entry: irq=5 name=@")
    story.wake(4, 0, 2)
    story.event(5, 0, "irq_handler_exit: irq=5 ret=handled")
    story.switch(6, 0, 2, "R")
    story.switch(7, 0, 1)
    story.leave(8, 0, "read")
    story.event(9, 0, "tracing_mark_write: @_end 1")
    story.vm_exit(10, 0, "hlt")
    story.vm_entry(11, 0)
    return saved(folder, story.save(folder / "input").read_bytes().replace(b"@", UNRULY))


def unruly_csv(folder):
    return saved(folder, b"time,event,comm,tid,@\n1.5,@,@,1,@\n".replace(b"@", UNRULY))


def unruly_json(folder):
    text = UNRULY.decode("latin-1")
    return saved(folder, json.dumps({"time": 1.5, "event": text, text: {text: [text]}}) + "\n")


def unruly_gdb(folder):
    data = Tfile(location="@" * len(UNRULY)).add(0x1000).data()
    data = data.replace(b"40" * len(UNRULY), UNRULY.hex().encode()).replace(b"r0", UNRULY)
    return saved(folder, data.replace(b"count".hex().encode(), UNRULY.hex().encode()))


def assert_harmless(done, form):
    for output in done.stdout, done.stderr:
        # A byte that is not UTF-8 is a C1 control to a terminal that takes it for Latin-1.
        text = output.decode(errors="surrogateescape")
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\udc80-\udc9f]", text), text
    if form == "--json":
        decoder, text = json.JSONDecoder(), done.stdout.decode()
        while text:
            text = text[decoder.raw_decode(text)[1] :].lstrip()
    if form == "--csv":
        cells = [cell for row in csv.reader(io.StringIO(done.out)) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith("=")]


@pytest.mark.parametrize("form", ["", "--json", "--csv"])
@pytest.mark.parametrize(
    "build",
    [unruly_ctf, unruly_tracedat, unruly_perf, unruly_ftrace, unruly_csv, unruly_json, unruly_gdb],
)
def test_text_from_a_trace_is_harmless(weft, tmp_path, build, form):
    (tmp_path / "in").mkdir()
    trace = build(tmp_path / "in")
    assert_harmless(weft.run("merge", "-o", tmp_path / "out", trace), "")
    commands = ["print", "info"]
    if build is unruly_ftrace:
        commands += ["sched", "sched --hist --threshold 0", "irqs", "why --tid 1", "why --slowest"]
        commands += ["syscalls --by comm", "exits --by comm", "vcpus"]
    for path in trace, tmp_path / "out":
        assert "[2J" in weft.run("print", *form.split(), path).out
        for command in commands:
            assert_harmless(weft.run(*command.split(), *form.split(), path), form)


def test_merge_writes_no_more_streams_than_can_be_read(weft, tmp_path):
    logs = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for log in logs:
        log.write_text("time_ns,event,cpu\n" + "".join(f"{n},tick,{n}\n" for n in range(8200)))
    done = weft.run("merge", "-o", tmp_path / "out", *logs, status=1)
    assert "limit of 16384 streams" in done.err and not (tmp_path / "out").exists()
