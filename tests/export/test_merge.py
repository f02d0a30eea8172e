"""weft merge: what babeltrace2 sees, what Weft reads back, and what is left after a failure."""

import json
import re
import resource
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

VERSION_1 = Path(__file__).resolve().parents[1] / "data/merged-v1"

METADATA = """/* CTF 1.8 */
trace { major = 1; minor = 8; byte_order = le; };
clock { name = c; freq = 1000000000; offset_s = %d; };
typealias integer { size = 64; align = 8; } := u64;
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream {
    packet.context := struct {
        u64 packet_size; u64 content_size; u64 events_discarded; u64 cpu_id; u64 source;
    };
    event.header := struct { time timestamp; };
};
event { name = tick; id = 0; fields := struct { u64 n; }; };
"""


def packet(times, cpu=0, discarded=0, source=0):
    bits = 8 * (40 + 16 * len(times))
    events = b"".join(struct.pack("<QQ", time, n) for n, time in enumerate(times))
    return struct.pack("<5Q", bits, bits, discarded, cpu, source) + events


def ticks(folder, *streams, offset_s=0):
    folder.mkdir()
    (folder / "metadata").write_text(METADATA % offset_s)
    for number, stream in enumerate(streams):
        (folder / f"stream{number}").write_bytes(stream)
    return folder


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def manifest(trace, kind):
    records = map(json.loads, (trace / "weft/manifest.jsonl").read_text().splitlines())
    return [record for record in records if record["record"] == kind]


def babeltrace_warnings(trace):
    done = subprocess.run(["babeltrace2", trace], capture_output=True, text=True, check=True)
    return done.stderr


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def small(tmp_path):
    return ticks(tmp_path / "small", packet([10, 20, 30]))


@pytest.fixture(scope="module")
def three(lab):
    return [lab / "kvm-exits" / name for name in ("lttng", "perf.data", "trace.dat")]


@pytest.fixture(scope="module")
def merged(weft, three, tmp_path_factory):
    path = tmp_path_factory.mktemp("merge") / "three"
    weft.run("merge", "-o", path, *three)
    return path


def printed(weft, *args):
    return weft.run("print", "--json", "--internal", *args).stdout.splitlines()


def test_babeltrace_sees_one_trace_with_every_event(weft, peer, three, merged):
    assert len(list(merged.rglob("metadata"))) == 1
    line = re.compile(r'\[(\d+)\.(\d+)\] (\S+): { source = "(.*?)", machine = "lab", cpu_id = (\d)')
    lines = peer("babeltrace2", "--clock-seconds", "--no-delta", merged).splitlines()
    seen = [line.match(text).groups() for text in lines]
    assert sorted((int(s + ns), name, path, int(cpu)) for s, ns, name, path, cpu in seen) == sorted(
        (event["time_ns"], event["name"], event["source"], event["cpu"])
        for event in weft.events(*three)
    )


def test_babeltrace_sees_an_lttng_trace_as_before(weft, peer, lab, out):
    original = lab / "kvm-exits/lttng"
    weft.run("merge", "-o", out, original)
    ours = re.sub(r'source = ".*?", machine = ".*?", ', "", peer("babeltrace2", "--no-delta", out))
    assert sorted(ours.splitlines()) == sorted(
        peer("babeltrace2", "--no-delta", original).splitlines()
    )


def test_clashing_ids_are_renumbered_and_can_be_told(weft, peer, small, tmp_path, out):
    other = ticks(tmp_path / "other", packet([15]))
    (other / "metadata").write_text((METADATA % 0).replace("tick", "tock"))
    weft.run("merge", "-o", out, "--offset", "other=0", small, other)
    assert re.findall(r"\tid = (\d+);\n\tstream_id", (out / "metadata").read_text()) == ["0", "1"]
    seen = re.findall(r"(weft:\S+) (\w+):", peer("babeltrace2", "-f", "emf", out))
    assert seen[:2] == [("weft:source0/0", "tick"), ("weft:source1/0", "tock")]


def test_weft_reads_back_the_sources(weft, three, merged):
    assert printed(weft, merged) == printed(weft, *three)
    assert weft.lines("print", merged) == weft.lines("print", *three)
    keys = "path", "format", "machine", "events"
    before, after = (
        [[source[key] for key in keys] for source in weft.json("info", *paths)["sources"]]
        for paths in (three, [merged])
    )
    assert before == after


def test_a_merged_trace_merges_again(weft, three, merged, tmp_path):
    weft.run("convert", "-o", tmp_path / "two", *three[:2])
    weft.run("merge", "-o", tmp_path / "all", tmp_path / "two", three[2])
    assert printed(weft, tmp_path / "all") == printed(weft, merged)


def test_the_output_is_the_same_at_any_thread_count(weft, three, merged, out):
    weft.run("merge", "-j1", "-o", out, *three)
    assert files(out) == files(merged)


@pytest.mark.parametrize(
    "name",
    [
        "formats/perf/callchain.data",
        "formats/perf/lost.data",
        "formats/ftrace/stack.dat",
        "formats/ftrace/dropped.dat",
        "formats/ftrace/text-events.txt",
        "formats/gdb/ledger.tf",
        "kvm-exits/alpha-vcpu0.csv",
        "xen/lost-records/trace.xen.zst",
    ],
)
def test_each_format_survives(weft, peer, lab, out, name):
    original = ["--hz", "2G", lab / name] if name.endswith(".csv") else [lab / name]
    weft.run("merge", "-o", out, *original)
    assert printed(weft, out) == printed(weft, *original)
    lines = weft.lines("print", out)
    assert lines == weft.lines("print", *original)
    assert peer("babeltrace2", out).count("\n") == len(lines)


@pytest.mark.parametrize(
    "selection", [["--begin", "+1.05s", "--for", "20ms"], ["-e", "kvm_exit"], ["--tid", "237"]]
)
def test_a_selection_keeps_its_threads(weft, three, out, selection):
    weft.run("merge", "-o", out, *selection, *three)
    keys = "time_ns", "source", "cpu", "tid", "comm", "name", "fields"
    before, after = (
        [[event[key] for key in keys] for event in weft.events(*arguments)]
        for arguments in ([*selection, *three], [out])
    )
    assert after and after == before


def test_a_class_without_events_is_still_known(weft, small, out):
    with (small / "metadata").open("a") as metadata:
        metadata.write("event { name = tock; id = 1; fields := struct { u64 m[2]; }; };")
    text = (small / "metadata").read_text().replace("time timestamp;", "u64 id; time timestamp;")
    (small / "metadata").write_text(text)
    (small / "stream0").write_bytes(struct.pack("<8Q", 512, 512, 0, 0, 0, 0, 10, 7))
    weft.run("merge", "-o", out, small)
    assert "tock" not in (out / "metadata").read_text()
    assert weft.events("-e", "tock", out) == []


def test_split_gives_each_source_a_trace_on_the_one_clock(weft, peer, three, merged, out):
    weft.run("merge", "--split", "-o", out, *three)
    parts = sorted(out.iterdir())
    assert [part.name for part in parts] == ["0-lttng", "1-perf.data", "2-trace.dat"]
    whole = printed(weft, merged)
    assert printed(weft, out) == printed(weft, *parts) == whole
    times = [event["time_ns"] for event in weft.events(merged) if "perf" in event["source"]]
    assert [event["time_ns"] for event in weft.events(parts[1])] == times
    assert peer("babeltrace2", out).count("\n") == weft.json("info", merged)["events"]
    assert 'domain = "kernel"' in (parts[0] / "metadata").read_text()


@pytest.mark.parametrize("split", [[], ["--split"]])
def test_a_guest_keeps_its_alignment_and_its_host(weft, lab, out, split):
    pair = [lab / "host-guest/agent" / name for name in ("host.dat", "host-guest1.dat")]
    weft.run("merge", *split, "-o", out, *pair)
    assert weft.json("sync", out) == weft.json("sync", *pair)
    assert printed(weft, out) == printed(weft, *pair)
    guest = out / "1-host-guest1.dat" if split else out
    assert manifest(guest, "source")[-1]["placement"]["vcpu_tids"]
    assert 'source1_method = "recorded"' in (guest / "metadata").read_text()


@pytest.mark.parametrize("analysis", ["exits", "vcpus", "sched"])
def test_analyses_give_the_same(weft, three, merged, analysis):
    rows = weft.json(analysis, merged)["rows"]
    assert rows and rows == weft.json(analysis, *three)["rows"]


def test_a_shifted_source_still_relates_to_its_neighbours(weft, three, merged, out):
    lttng, perf, ftrace = three
    weft.run("merge", "--split", "-o", out, lttng, perf)
    assert weft.json("sync", out / "1-perf.data", ftrace)["sources"][1]["method"] == "clock"
    times = [
        event["time_ns"] for event in weft.events("-e", "kvm_pio", out / "1-perf.data", ftrace)
    ]
    expected = weft.events("-e", "kvm_pio", merged)
    assert times == [event["time_ns"] for event in expected if event["source"] != str(lttng)]


def test_a_clock_without_a_date_claims_none(weft, peer, lab, merged, out):
    weft.run("merge", "-o", out, lab / "formats/ftrace/v7.dat")
    details = "-c", "sink.text.details", "-p", "with-data=no"
    assert "Origin is Unix epoch: No" in peer("babeltrace2", out, *details)
    assert "Origin is Unix epoch: Yes" in peer("babeltrace2", merged, *details)


def test_times_before_zero(weft, peer, tmp_path, out):
    trace = ticks(tmp_path / "early", packet([5, 4 * 10**9]), offset_s=-3)
    weft.run("merge", "-o", out, trace)
    assert [event["time_ns"] for event in weft.events(out)] == [5 - 3 * 10**9, 10**9]
    lines = peer("babeltrace2", "--clock-seconds", out).splitlines()
    assert [line.split()[0] for line in lines] == ["[-2.999999995]", "[1.000000000]"]


def test_a_late_event_is_clamped_and_keeps_its_time(weft, peer, tmp_path, out):
    weft.run("merge", "-o", out, ticks(tmp_path / "late", packet([10, 30, 20, 40])), status=3)
    assert [event["time_ns"] for event in weft.events(out)] == [10, 30, 20, 40]
    lines = peer("babeltrace2", "--clock-cycles", out).splitlines()
    assert [int(line[1:21]) for line in lines] == [10, 30, 30, 40]
    assert ["original_time_ns = 20" in line for line in lines] == [False, False, True, False]


def test_equal_times_keep_their_order_across_cpus(weft, tmp_path, out):
    cpus = [3, 1, 2, 0, 0, 3, 1]
    trace = ticks(tmp_path / "ties", b"".join(packet([5], cpu) for cpu in cpus))
    weft.run("merge", "-o", out, trace)
    assert [event["cpu"] for event in weft.events(out)] == cpus


def test_a_recorded_packet_context_is_followed(weft, peer, tmp_path, out):
    trace = ticks(tmp_path / "context", packet([1], source=7) + packet([2], source=8))
    weft.run("merge", "-o", out, trace)
    assert weft.lines("print", out) == weft.lines("print", trace)
    found = re.findall(r'weft_source = "(.*?)".* source = (\d)', peer("babeltrace2", out))
    assert found == [(str(trace), "7"), (str(trace), "8")]


def test_loss_reaches_both_readers(weft, tmp_path, out):
    stream = packet([1]) + packet([2], discarded=5) + packet([3], discarded=12)
    weft.run("merge", "-o", out, ticks(tmp_path / "lossy", stream))
    assert weft.json("info", out)["lost"] == 12
    assert re.findall(r"discarded (\d+) events", babeltrace_warnings(out)) == ["5", "7"]


def test_merge_repairs_damage(weft, tmp_path, out):
    trace = ticks(tmp_path / "cut", packet([1, 2]) + packet([3, 4, 5])[:-9])
    assert "stream0" in weft.run("merge", "-o", out, trace, status=3).err
    events = weft.events("--internal", out)
    assert [event["name"] for event in events] == ["tick"] * 4 + ["weft:damage"]
    assert events == weft.events("--internal", trace, status=3)
    assert "discarded 1 packet" in babeltrace_warnings(out)


def test_a_trace_without_events(weft, peer, tmp_path, out):
    weft.run("merge", "-o", out, ticks(tmp_path / "empty"))
    assert weft.json("info", out)["events"] == 0
    assert peer("babeltrace2", out) == ""


def test_many_streams_under_few_descriptors(weft, tmp_path, out):
    def few():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    trace = ticks(tmp_path / "wide", *(packet(range(cpu, 9000, 300), cpu) for cpu in range(300)))
    weft.run("merge", "-o", out, trace, preexec_fn=few)
    assert [event["time_ns"] for event in weft.events(out, preexec_fn=few)] == list(range(9000))


def test_an_existing_trace_needs_force(weft, small, tmp_path, out):
    weft.run("merge", "-o", out, small)
    before = files(out)
    other = ticks(tmp_path / "other", packet([99]))
    assert "--force" in weft.run("merge", "-o", out, other, status=1).err
    assert files(out) == before
    weft.run("merge", "--force", "--split", "-o", out, other)
    weft.run("merge", "--force", "-o", f"{out}/", other)
    assert [event["time_ns"] for event in weft.events(out)] == [99]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "out", "small"]


def test_force_replaces_nothing_but_a_trace(weft, small, tmp_path, out):
    weft.run("merge", "-o", out, small)
    (out / "thesis.txt").write_text("years of work")
    assert "thesis.txt" in weft.run("merge", "--force", "-o", out, small, status=1).err
    weft.run("merge", "--force", "-o", out / "thesis.txt", small, status=1)
    assert (out / "thesis.txt").read_text() == "years of work"


def test_force_never_replaces_an_input(weft, small, tmp_path):
    session = tmp_path / "session"
    session.mkdir()
    weft.run("merge", "-o", session / "inner", small)
    (tmp_path / "link").symlink_to(session)
    before = files(session)
    for output, trace in [
        ("session", "link"),
        ("session", "link/inner"),
        ("link/inner", "session"),
    ]:
        done = weft.run("merge", "--force", "-o", tmp_path / output, tmp_path / trace, status=1)
        assert "destroy the input" in done.err
    assert files(session) == before


def test_a_failed_write_leaves_the_old_trace_and_nothing_else(weft, small, three, tmp_path, out):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    weft.run("merge", "-o", out, small)
    before = files(tmp_path)
    done = weft.run("merge", "--force", "-o", out, *three, status=1, preexec_fn=full)
    assert "File too large" in done.err
    assert files(tmp_path) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "small"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_no_trace(weft, tmp_path, out, number):
    trace = ticks(tmp_path / "long", packet([1] * 50_000) * 20)
    # One file under many names is work enough that the signal comes long before the end.
    for copy in range(1, 100):
        (trace / f"stream{copy}").hardlink_to(trace / "stream0")
    with subprocess.Popen(
        [weft.path, "merge", "-o", out, trace],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("out.partial-*/*/source*")):
            time.sleep(0.001)
        process.send_signal(number)
    assert process.returncode == -number
    left = list(tmp_path.glob("out*"))
    assert len(left) == (number == signal.SIGKILL) and not out.exists()
    for folder in left:
        weft.run("info", folder, status=1)


@pytest.mark.parametrize(
    ("options", "hint"),
    [([], "-o OUT"), (["-o", "ctf"], "-o ./ctf"), (["-o", "x", "--format", "cft"], "ctf")],
)
def test_wrong_usage(weft, small, tmp_path, options, hint):
    assert hint in weft.run("merge", *options, small, status=2, cwd=tmp_path).err
    assert list(tmp_path.iterdir()) == [small]


def test_version_1_is_still_read(weft):
    """The sample was written once. If this fails, mend the reader and leave the sample alone."""
    events = weft.events("--internal", VERSION_1)
    keys = "time_ns", "source", "cpu", "tid", "comm", "name"
    assert [tuple(event[key] for key in keys) for event in events] == [
        (10, "ticks", 1, None, None, "tick"),
        (15, "notes.csv", None, 12, "worker", "note"),
        (20, "ticks", 1, None, None, "tick"),
        (20, "ticks", 1, None, None, "weft:lost"),
        (30, "ticks", 1, None, None, "tick"),
    ]
    assert events[1]["fields"]["two_words"] == "hello"
    assert (events[2]["fields"], events[2]["labels"]) == ({"n": 1}, {"n": "odd"})
    assert events[3]["fields"]["events"] == 5
    log = weft.json("sync", VERSION_1)["sources"][1]
    assert (log["machine"], log["method"], log["offset_ns"]) == ("notes", "offset", 10)


def test_a_newer_version_is_refused(weft, small, out):
    weft.run("merge", "-o", out, small)
    path = out / "weft/manifest.jsonl"
    path.write_text(path.read_text().replace('"version":1', '"version":2'))
    assert "a newer Weft wrote this, in version 2" in weft.run("print", out, status=1).err


def test_a_spoiled_manifest_is_named_and_can_be_set_aside(weft, small, out):
    weft.run("merge", "-o", out, small)
    path = out / "weft/manifest.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:-1]))
    offset = path.stat().st_size
    assert f"manifest.jsonl: offset {offset}: " in weft.run("print", out, status=1).err
    shutil.rmtree(out / "weft")
    assert len(weft.events(out)) == 3


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_stream_that_is_gone_is_damage(weft, tmp_path, out, spoil):
    weft.run("merge", "-o", out, ticks(tmp_path / "two", packet([1], 0), packet([2], 1)))
    stream = next(out.glob("*cpu1*"))
    spoil(stream)
    assert stream.name in weft.run("print", out, status=3).err
    assert len(weft.events(out, status=3)) == 1
