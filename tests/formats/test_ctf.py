"""The CTF reader: real recordings against babeltrace2, and small traces with planted faults."""

import json
import random
import resource
import shutil
import struct

import pytest

ORIGIN = 1_700_000_000 * 10**9
TYPES = """/* CTF 1.8 */
typealias integer { size = 8; } := u8;
typealias integer { size = 32; } := u32;
typealias integer { size = 64; } := u64;
"""
BARE = TYPES + "trace { major = 1; minor = 8; byte_order = le; };\n"
COMPACT = """struct {
    enum : integer { size = 5; } { compact = 0 ... 30, extended = 31 } id;
    variant <id> {
        struct { integer { size = 27; map = clock.monotonic.value; } timestamp; } compact;
        struct { u32 id; stamp timestamp; } extended;
    } v;
} align(8)"""
HEADER_SIZE = 64


def metadata(header="struct { u8 id; stamp timestamp; }", host="box", boot=1, uuid=1, minor=13):
    return f"""{TYPES}
trace {{
    major = 1; minor = 8; byte_order = le; uuid = "00000000-0000-0000-0000-{uuid:012}";
    packet.header := struct {{ u32 magic; u64 stream_instance_id; }};
}};
env {{ hostname = "{host}"; tracer_name = "lttng-ust"; tracer_major = 2; tracer_minor = {minor}; }};
clock {{ name = monotonic; uuid = "00000000-0000-0000-0000-{boot:012}"; offset = {ORIGIN}; }};
typealias integer {{ size = 64; map = clock.monotonic.value; }} := stamp;
stream {{
    packet.context := struct {{
        stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size;
        u64 packet_seq_num; u64 events_discarded; u32 cpu_id;
    }};
    event.header := {header};
}};
event {{ name = tick; id = 0; fields := struct {{ u32 _n; }}; }};
event {{ name = say; id = 1; fields := struct {{ string _text; u32 _n; }}; }};
"""


def ticks(*times):
    return b"".join(struct.pack("<BQI", 0, time, time) for time in times)


def packet(sequence, begin, end, body, discarded=0, cpu=0):
    bits = 8 * (HEADER_SIZE + len(body))
    head = struct.pack(
        "<I7QI", 0xC1FC1FC1, cpu, begin, end, bits, bits + 64, sequence, discarded, cpu
    )
    return head + body + bytes(8)


def packets(numbers):
    """Packet N spans 100 N to 100 N + 99, and has two ticks."""
    return [packet(n, 100 * n, 100 * n + 99, ticks(100 * n + 10, 100 * n + 20)) for n in numbers]


def write(folder, text, **streams):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metadata").write_bytes(text if isinstance(text, bytes) else text.encode())
    for name, data in streams.items():
        (folder / name).write_bytes(data if isinstance(data, bytes) else b"".join(data))
    return folder


def numbers(weft, *args, **options):
    return [event["fields"]["n"] for event in weft.events(*args, **options)]


def gaps(weft, folder, status=0):
    """Each gap's beginning, end, and fields."""
    return [
        (event["time_ns"] - ORIGIN, event["fields"].pop("end_ns") - ORIGIN, event["fields"])
        for event in weft.events(folder, "--internal", status=status)
        if event["name"].startswith("weft:")
    ]


@pytest.mark.parametrize(
    "name",
    [f"formats/lttng/{name}" for name in ("snapshot", "rotated", "discarded", "per-pid", "split")]
    + ["formats/gdb/ledger.ctf", "kvm-exits/lttng"],
)
def test_recordings_print_as_in_babeltrace2(weft, peer, lab, name):
    ours = weft.lines("print", "--clock-seconds", lab / name)
    assert ours
    assert ours == peer("babeltrace2", "--clock-seconds", lab / name).splitlines()


@pytest.mark.parametrize(("part", "kept", "lost"), [("ust", 8770, 3230), ("kernel", 6002, 18024)])
def test_discarded_events_are_counted(weft, lab, part, kept, lost):
    info = weft.json("info", lab / "formats/lttng/discarded" / part)
    assert (info["events"], info["lost"]) == (kept, lost)


def test_an_empty_string_is_empty(weft, tmp_path):
    write(
        tmp_path,
        BARE + "event { name = e; fields := struct { string s; }; };",
        s=b"old\0" * 60 + b"\0",
    )
    assert weft.lines("print", tmp_path)[-2:] == ['e: { s = "old" }', 'e: { s = "" }']


def test_compact_headers_wrap_and_extend(weft, tmp_path):
    def compact(time):
        return struct.pack("<II", time % 2**27 << 5, 0)

    times = [2**27 - 1, 2**27 + 5, 2**40, 2**40 + 1]
    body = (
        compact(times[0])
        + compact(times[1])
        + struct.pack("<BIQI", 31, 0, times[2], 0)
        + compact(times[3])
    )
    write(tmp_path, metadata(COMPACT), s=packet(0, 9, 2**41, body))
    assert [event["time_ns"] - ORIGIN for event in weft.events(tmp_path)] == times


def test_a_header_may_be_padded_after_its_id(weft, tmp_path):
    header = """struct { enum : u8 { short_form = 0 ... 254, long_form } id; variant <id> {
        struct { integer { size = 32; align = 32; } timestamp; } short_form;
        struct { u32 id; stamp timestamp; } long_form; } v; }"""
    body = struct.pack("<B3xI2sI", 1, 5, b"a", 1) + struct.pack("<BxII", 0, 6, 2)
    write(tmp_path, metadata(header), s=packet(0, 0, 9, body))
    assert [(it["time_ns"] - ORIGIN, it["fields"]["n"]) for it in weft.events(tmp_path)] == [
        (5, 1),
        (6, 2),
    ]


def test_a_clock_of_another_rate_gives_babeltrace2s_times(weft, peer, tmp_path):
    text = BARE + "clock { name = c; freq = 32771; offset_s = 1500000000; offset = 99999; };"
    text += "stream { event.header := struct { u32 timestamp; }; };"
    text += "event { name = e; fields := struct { u8 x; }; };"
    write(tmp_path, text, s=b"".join(struct.pack("<IB", time, 1) for time in (7, 4_000_000_000, 3)))
    assert weft.run("print", tmp_path).out == peer("babeltrace2", tmp_path)


def test_lengths_come_from_any_earlier_scope(weft, tmp_path):
    text = (
        BARE
        + """env { four = 4; };
        stream { packet.context := struct { u8 wide; }; event.header := struct { u8 id; }; };
        event { name = e; id = 2; context := struct { u8 own; }; fields := struct {
            u8 a[stream.packet.context.wide]; u8 b[stream.event.header.id];
            u8 c[own]; u8 d[env.four]; }; };"""
    )
    write(tmp_path, text, s=bytes([1, 2, 3, *range(10)]))
    assert weft.events(tmp_path)[0]["fields"] == {
        "a": [0],
        "b": [1, 2],
        "c": [3, 4, 5],
        "d": [6, 7, 8, 9],
    }


def test_optionals_and_flags_of_ctf_2(weft, tmp_path):
    def byte(sort, **more):
        return {"type": f"fixed-length-{sort}", "length": 8, "byte-order": "little-endian", **more}

    members = {
        "has": byte("boolean"),
        "flags": byte("bit-map", flags={"low": [[0, 1]], "top": [[7, 7]]}),
        "maybe": {
            "type": "optional",
            "selector-field-location": {"path": ["has"]},
            "field-class": "pair",
        },
    }
    payload = {
        "type": "structure",
        "member-classes": [{"name": k, "field-class": v} for k, v in members.items()],
    }
    fragments = [
        {"type": "preamble", "version": 2},
        {
            "type": "field-class-alias",
            "name": "pair",
            "field-class": {"type": "static-length-string", "length": 2},
        },
        {"type": "data-stream-class"},
        {"type": "event-record-class", "name": "e", "payload-field-class": payload},
    ]
    write(tmp_path, "".join(f"\x1e{json.dumps(it)}" for it in fragments), s=b"\1\x83ok\0\2")
    assert [(it["fields"], it["labels"]) for it in weft.events(tmp_path)] == [
        ({"has": True, "flags": 0x83, "maybe": "ok"}, {"flags": "low|top"}),
        ({"has": False, "flags": 2, "maybe": None}, {"flags": "low"}),
    ]


def test_an_event_may_be_larger_than_a_chunk(weft, tmp_path):
    long = struct.pack("<BQ", 1, 2) + b"x" * 3_000_000 + struct.pack("<BI", 0, 2)
    write(tmp_path, metadata(), s=packet(0, 0, 9, ticks(1) + long + ticks(3)))
    events = weft.events(tmp_path)
    assert [event["fields"]["n"] for event in events] == [1, 2, 3]
    assert len(events[1]["fields"]["text"]) == 3_000_000


def test_losses_stand_at_the_start_of_their_gaps(weft, tmp_path):
    stream = [
        packet(5, 0, 90, ticks(10)),
        packet(6, 100, 190, ticks(110), 7),
        packet(9, 400, 490, ticks(410), 7),
    ]
    write(tmp_path, metadata(), s=stream)
    assert gaps(weft, tmp_path) == [
        (90, 190, {"events": 7, "packets": 0}),
        (190, 400, {"events": 0, "packets": 2}),
    ]


def test_a_first_count_of_losses_gives_no_number(weft, tmp_path):
    write(tmp_path, metadata(), s=packet(3, 5, 90, ticks(10), 1000))
    assert gaps(weft, tmp_path) == [(5, 90, {"events": 0, "packets": 0})]


def test_overlapping_snapshots_give_each_event_once(weft, tmp_path):
    write(tmp_path / "b", metadata(), s=packets([0, 1, 2]))
    write(tmp_path / "a", metadata(), s=packets([1, 2, 3]))
    write(tmp_path / "c", metadata(), s=packets([2]))
    assert numbers(weft, tmp_path) == [10, 20, 110, 120, 210, 220, 310, 320]
    assert gaps(weft, tmp_path) == []


def test_chunks_are_read_with_the_longest_metadata(weft, tmp_path):
    write(tmp_path / "1", metadata(), s=packets([0]))
    late = "event { name = late; id = 2; fields := struct { u32 n; }; };"
    write(tmp_path / "2", metadata() + late, s=packet(1, 100, 199, struct.pack("<BQI", 2, 150, 7)))
    assert numbers(weft, tmp_path) == [10, 20, 7]


def test_a_folder_gives_a_source_for_each_machine(weft, tmp_path):
    write(tmp_path / "a", metadata(uuid=1), s=packets([0]))
    write(tmp_path / "container", metadata(uuid=2, host="inner"), s=packets([1]))
    write(tmp_path / "other", metadata(uuid=3, host="far", boot=2), s=packets([2]))
    sources = weft.json("info", tmp_path)["sources"]
    assert [(it["boot_id"][-1], it["events"]) for it in sources] == [("1", 4), ("2", 2)]


@pytest.mark.parametrize("index", ["none", "right", "stale", "wrong"])
def test_a_window_is_the_same_whatever_the_index(weft, tmp_path, index):
    stream = [
        packet(n, 1000 * n, 1000 * n + 999, ticks(*range(1000 * n, 1000 * n + 1000)))
        for n in range(30)
    ]
    write(tmp_path, metadata(), s=stream)
    size, scale = len(stream[0]), 100 if index == "wrong" else 1000
    entries = [
        struct.pack(">9Q", n * size, 8 * size, 8 * size - 64, scale * n, scale * n + 99, 0, 0, 0, n)
        for n in range(12 if index == "stale" else 30)
    ]
    if index != "none":
        (tmp_path / "index").mkdir()
        (tmp_path / "index/s.idx").write_bytes(
            struct.pack(">4I", 0xC1F1DCC1, 1, 1, 72) + b"".join(entries)
        )
    assert numbers(weft, tmp_path, "--begin=+20998ns", "--end=+21001ns") == [
        20998,
        20999,
        21000,
        21001,
    ]
    assert numbers(weft, tmp_path, "--begin=-1ns") == [29998, 29999]


def test_many_streams_need_few_descriptors(weft, tmp_path):
    streams = {f"s{cpu}": packet(0, 0, 9999, ticks(5000 - cpu), cpu=cpu) for cpu in range(4096)}
    write(tmp_path, metadata(), **streams)
    events = weft.events(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    )
    assert [event["cpu"] for event in events] == list(range(4095, -1, -1))


@pytest.mark.parametrize(
    ("minor", "first"),
    [
        pytest.param(10, packet(0, 0, 15, ticks(10, 20)), id="event after its packet"),
        pytest.param(13, packet(0, 5, 0, ticks(10, 20)), id="no end after a crash"),
        pytest.param(13, packet(0, 15, 99, ticks(10, 20)), id="event before its packet"),
    ],
)
def test_known_faults_of_tracers_are_no_damage(weft, tmp_path, minor, first):
    write(tmp_path, metadata(minor=minor), s=[first, *packets([1])])
    assert numbers(weft, tmp_path) == [10, 20, 110, 120]


def spoil(data, at, new):
    return data[:at] + new + data[at + len(new) :]


PACKET = len(packets([0])[0])
SECOND_EVENT = PACKET + HEADER_SIZE + 13
WHOLE = b"".join(packets(range(3)))
ALL = [10, 20, 110, 120, 210, 220]


@pytest.mark.parametrize(
    ("data", "kept", "offset", "cause"),
    [
        (WHOLE[: SECOND_EVENT + 5], [10, 20, 110], SECOND_EVENT, "the file ends"),
        (WHOLE[: PACKET + 9], [10, 20], PACKET, "ends in a packet's header"),
        (spoil(WHOLE, SECOND_EVENT, b"\x63"), [10, 20, 110, 210, 220], SECOND_EVENT, "id 99"),
        (spoil(WHOLE, SECOND_EVENT, bytes(13)), [10, 20, 110, 210, 220], SECOND_EVENT, "all zeros"),
        (spoil(WHOLE, 0, b"junk"), [110, 120, 210, 220], 0, "magic"),
        (spoil(WHOLE, PACKET, b"junk"), [10, 20, 210, 220], PACKET, "magic"),
        (
            spoil(WHOLE, PACKET + 36, struct.pack("<Q", 8 * PACKET + 80)),
            ALL,
            2 * PACKET + 10,
            "goes on",
        ),
        (spoil(WHOLE, PACKET + 36, struct.pack("<Q", 2**50)), ALL, SECOND_EVENT + 13, "goes on"),
        (spoil(WHOLE, SECOND_EVENT + 1, b"\x69"), ALL, SECOND_EVENT, "steps back by 5 ns"),
        (spoil(WHOLE, SECOND_EVENT + 1, b"\xc8"), ALL, SECOND_EVENT, "later than the end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_costs_little_and_is_located(weft, tmp_path, data, kept, offset, cause):
    write(tmp_path, metadata(), s=data)
    assert numbers(weft, tmp_path, status=3) == kept
    ((_, _, gap),) = gaps(weft, tmp_path, status=3)
    assert gap["message"].startswith(f"{tmp_path}/s: offset {offset}: ")
    assert cause in gap["message"]


def board(timestamp="u32", number=16):
    """Like Zephyr's: one stream, with no packets."""
    return f"""{BARE} stream {{ event.header := struct {{ {timestamp} timestamp; u8 id; }}; }};
event {{ name = e; id = {number}; fields := struct {{ u32 n; }}; }};
event {{ name = f; id = 42; fields := struct {{ u32 n; u8 cpu_id; }}; }};"""


def board_ticks(times, layout="<IBI", number=16):
    return b"".join(struct.pack(layout, time, number, time % 2**32) for time in times)


def test_times_go_on_after_a_counter_wraps(weft, tmp_path):
    turn = [1000, 2000, 25 * 10**9]
    write(tmp_path, board("u64"), s=board_ticks(turn * 3, "<QBI"))
    events = [it for it in weft.events(tmp_path, status=3) if it["name"] == "e"]
    length = turn[-1] - turn[0] + 1
    assert [it["time_ns"] for it in events] == [t + n * length for n in range(3) for t in turn]
    assert "32-bit counter" in weft.run("info", tmp_path, status=3).err


def test_the_unused_end_of_a_dumped_buffer_is_no_damage(weft, tmp_path):
    write(tmp_path, board(), s=board_ticks([5, 6, 7]) + bytes(5000))
    assert numbers(weft, tmp_path) == [5, 6, 7]


@pytest.mark.parametrize("place", [0, 20])
@pytest.mark.parametrize(
    "junk", [b"*** Booting the board ***\r\n", b"uart: overrun\r\n" * 3000], ids=["short", "long"]
)
def test_reading_goes_on_after_text_in_a_stream_without_packets(weft, tmp_path, place, junk):
    times = list(range(10_001, 400_002, 10_000))
    write(tmp_path, board(), s=board_ticks(times[:place]) + junk + board_ticks(times[place:]))
    events = [it for it in weft.events(tmp_path, status=3) if it["name"] != "weft:damage"]
    assert [it["time_ns"] for it in events] == times


def test_reading_does_not_go_on_where_two_framings_fit(weft, tmp_path):
    before, after = range(1, 10), range(10_001, 400_002, 10_000)
    data = board_ticks(before, number=0) + b"overrun\r\n" + board_ticks(after, number=0)
    write(tmp_path, board(number=0), s=data)
    assert numbers(weft, tmp_path, status=3) == list(before)


def test_a_stream_without_packets_takes_cpus_from_its_events(weft, tmp_path):
    write(tmp_path, board(), s=struct.pack("<IBIB", 1, 42, 0, 3) + board_ticks([2]))
    assert [it["cpu"] for it in weft.events(tmp_path)] == [3, None]


def test_zeros_are_not_events_after_a_wrap(weft, tmp_path):
    body = b"".join(struct.pack("<II", time << 5, time) for time in (10, 11, 12))
    write(tmp_path, metadata(COMPACT), s=packet(0, 9, 2**30, body[:-3] + bytes(203)))
    assert numbers(weft, tmp_path, status=3) == [10, 11]


def test_a_cpu_s_damage_reaches_to_the_ends_of_the_recording(weft, tmp_path):
    first, second = packet(0, 0, 19, ticks(11), cpu=1), packet(1, 20, 29, ticks(21, 22), cpu=1)
    write(
        tmp_path,
        metadata(),
        a=packet(0, 5, 900, ticks(5, 900)),
        b=bytes(len(first)) + second[:-12],
    )
    events = weft.events("--internal", tmp_path, status=3)
    damage = [it for it in events if it["name"] == "weft:damage"]
    assert [(it["cpu"], it["time_ns"], it["fields"]["end_ns"]) for it in damage] == [
        (1, ORIGIN + 5, ORIGIN + 20),
        (1, ORIGIN + 21, ORIGIN + 900),
    ]


def test_the_version_comment_may_be_missing(weft, tmp_path):
    write(tmp_path, metadata().removeprefix("/* CTF 1.8 */"), s=WHOLE)
    assert numbers(weft, tmp_path) == ALL


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("event { name = twin; id = 0; };", 'also that of "tick"'),
        ("event { name = cut; id = 5; fields := str", "the type"),
        ("event { id = 5; fields := struct { u8 a[nothing]; }; };", '"nothing" is not an earlier'),
        ("event { id = 5; fields := struct { enum : u8 { big = 256 } a; }; };", "do not fit"),
    ],
)
def test_a_faulty_class_leaves_the_others(weft, tmp_path, extra, cause):
    write(tmp_path, metadata() + extra, s=WHOLE)
    assert numbers(weft, tmp_path, status=3) == ALL
    assert cause in weft.run("info", tmp_path, status=3).err


def test_a_trace_without_metadata_is_not_passed_over(weft, lab, tmp_path):
    shutil.copytree(lab / "formats/lttng/discarded", tmp_path / "copy")
    (tmp_path / "copy/kernel/metadata").unlink()
    assert "copy/kernel: the trace has no metadata" in weft.run("info", tmp_path, status=3).err


def doubling(levels):
    text = BARE + "struct s0 { u8 a; };"
    text += "".join(f"struct s{n + 1} {{ struct s{n} a; struct s{n} b; }};" for n in range(levels))
    return text + f"event {{ fields := struct s{levels}; }};"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (TYPES, "no trace block"),
        (TYPES + "trace {\n major = ; };", "offset 152: line 6: expected a number"),
        (BARE + "struct a " + "{ struct " * 5000, "limit of 64"),
        (doubling(40), "limit of 262144 fields"),
        (BARE + " " * (33 << 20), "limit of 32 MB"),
        ('\x1e{"type": "preamble", "version": 3}', "not of version 2"),
        ('\x1e{"type": "preamble", "version": 2, "extensions": {"a": {"b": 1}}}', "extension"),
        ("\x1e" + "[" * 5000, "not JSON"),
    ],
    ids=lambda value: value if 0 < len(value) < 45 else "",
)
def test_unusable_metadata_gets_one_line(weft, tmp_path, text, cause):
    (line,) = weft.run("info", write(tmp_path, text), status=1).err.splitlines()
    assert f"{tmp_path}/metadata: offset " in line
    assert cause in line


@pytest.mark.parametrize("element", ["u8", "string", "struct {}"])
def test_a_vast_length_is_damage(weft, tmp_path, element):
    text = BARE + f"event {{ name = e; fields := struct {{ u64 n; {element} a[n]; u8 z; }}; }};"
    write(tmp_path, text, s=struct.pack("<QBQB", 0, 1, 2**61, 1))
    assert numbers(weft, tmp_path, status=3) == [0]


def test_scrambled_files_never_crash(weft, lab, tmp_path):
    original = next((lab / "formats/lttng/per-pid").rglob("metadata")).parent
    files = {path.name: path.read_bytes() for path in original.iterdir() if path.is_file()}
    chance = random.Random(1)
    for _ in range(60):
        name = chance.choice(sorted(files))
        data = bytearray(files[name])
        for _ in range(4):
            data[chance.randrange(min(len(data), chance.choice([100, 3000, 9000])))] = (
                chance.randrange(256)
            )
        changed = files | {name: bytes(data)}
        done = weft.run(
            "print", write(tmp_path, changed.pop("metadata"), **changed), status=(0, 1, 3)
        )
        assert done.returncode == 0 or done.err
