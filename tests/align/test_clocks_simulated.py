"""Relating clocks whose true offset and drift are known, since the test makes the traces."""

import math
import random
import re
import struct

import pytest
from story import seconds

S = 10**9
MS = 10**6
ORDER = "ask.id < serve.id < done.id"


def write_log(path, rows, column="time"):
    """Rows are (nanoseconds or cycles, event, id)."""
    show = seconds if column == "time" else str
    lines = [f"{show(int(time))},{event},{key}\n" for time, event, key in sorted(rows)]
    path.write_text(f"{column},event,id\n" + "".join(lines))
    return path


def exchanges(tmp_path, clock, count=200, period=100 * MS, column="time", spoil=lambda *_: None):
    """A server's log in true time, and a client's on @clock."""
    rng = random.Random(1)
    server, client = [], []
    for key in range(count):
        time = 1000 * S + key * period + rng.randrange(period // 2)
        server.append((time, "serve", key))
        client.append((clock(time - 5000 - rng.expovariate(1 / 20_000)), "ask", key))
        client.append((clock(time + 5000 + rng.expovariate(1 / 20_000)), "done", key))
    spoil(server, client)
    return (
        write_log(tmp_path / "server.csv", server),
        write_log(tmp_path / "client.csv", client, column),
    )


def story(weft, *args):
    return [(event["fields"]["id"], event["name"]) for event in weft.events(*args)]


def causal(count):
    return [(key, name) for key in range(count) for name in ("ask", "serve", "done")]


@pytest.mark.parametrize("ppm", [0, 3, -100])
def test_order_finds_offset_and_drift(weft, tmp_path, ppm):
    args = (
        *exchanges(tmp_path, lambda t: 7 * S + (t - 1000 * S) * (1 + ppm / 1e6)),
        "--order",
        ORDER,
    )
    client = weft.json("sync", *args)["sources"][1]
    assert (client["machine"], client["constraints"], client["violated"]) == ("client", 400, 0)
    assert client["drift_ppm"] == pytest.approx(-ppm, abs=0.5)
    assert abs(client["offset_ns"] - 993 * S) <= client["error_ns"] < 30_000
    assert story(weft, *args) == causal(200)


def test_order_follows_a_drift_that_changes(weft, tmp_path):
    def clock(time):
        return time - 900 * S + 100e-6 * 300 * S * math.sin(time / (300 * S))

    args = *exchanges(tmp_path, clock, 3600, S), "--order", ORDER
    assert "drift changes" in weft.json("sync", *args)["sources"][1]["remark"]
    assert story(weft, *args) == causal(3600)


@pytest.mark.parametrize("hz", [600_000_000, 19_200_000, 1_000_000])
def test_order_gives_the_rate_of_a_counter(weft, tmp_path, hz):
    server, client = exchanges(tmp_path, lambda t: (t - 990 * S) * hz / S, column="cycles")
    for args, index in ((server, client), 1), ((client, server), 0):
        rows = weft.json("sync", *args, "--order", ORDER)["sources"]
        assert rows[index]["hz"] == pytest.approx(hz, rel=2e-6)
        assert story(weft, *args, "--order", ORDER) == causal(200)
    assert "1 GHz" in weft.run("info", client).err


def test_the_worst_contradiction_is_named(weft, tmp_path):
    def spoil(server, client):
        for key, early in (50, 3 * MS), (120, 40 * MS):
            server[key] = (server[key][0] - early, "serve", key)

    args = *exchanges(tmp_path, lambda t: t - 500 * S, spoil=spoil), "--order", ORDER
    client = weft.json("sync", *args)["sources"][1]
    assert client["violated"] == 2
    assert abs(client["offset_ns"] - 500 * S) <= client["error_ns"] < 30_000
    error = weft.run("sync", *args).err
    assert "2 of 400" in error and "with id 120, ask at" in error and "40.0 ms after serve" in error


def test_an_order_that_cannot_hold_fails(weft, tmp_path):
    logs = exchanges(tmp_path, lambda t: t - 500 * S)
    backward = weft.run("sync", *logs, "--order", "done.id < serve.id < ask.id", status=1)
    assert "contradict" in backward.err
    apart = weft.run("sync", *logs, "--order", "ask[id < 5].id < serve[id > 9].id", status=1)
    assert "no two events" in apart.err


def test_one_sided_order_has_no_bound(weft, tmp_path):
    args = *exchanges(tmp_path, lambda t: t - 500 * S), "--order", "ask.id < serve.id"
    assert weft.json("sync", *args)["sources"][1]["error_ns"] is None
    assert "one side" in weft.run("sync", *args).err
    both = *args, "--order", "serve.id < done.id"
    assert weft.json("sync", *both)["sources"][1]["error_ns"] < 30_000


def test_values_that_repeat_pair_in_turn(weft, tmp_path):
    def wrap(*logs):
        for rows in logs:
            rows[:] = [(time, event, key % 16) for time, event, key in rows]
        del logs[0][3]

    args = *exchanges(tmp_path, lambda t: t - 500 * S, spoil=wrap), "--order", ORDER
    client = weft.json("sync", *args)["sources"][1]
    assert client["violated"] == 0 and abs(client["offset_ns"] - 500 * S) <= client["error_ns"]
    assert "left out" in weft.run("sync", *args).err


def test_errors_add_up_along_a_path(weft, tmp_path):
    server, client = exchanges(tmp_path, lambda t: t - 500 * S)
    times = [int(line.split(",")[0].replace(".", "")) for line in client.read_text().split()[1::2]]
    rows = [(time - 400 * S - 9000, "click", key) for key, time in enumerate(times)]
    rows += [(time - 400 * S + 9000, "shown", key) for key, time in enumerate(times)]
    user = write_log(tmp_path / "user.csv", rows)
    orders = "--order", ORDER, "--order", "click.id < ask.id < shown.id"
    _, near, far = weft.json("sync", server, client, user, *orders)["sources"]
    assert far["peer"] == str(client)
    assert far["error_ns"] == pytest.approx(near["error_ns"] + 9000, abs=500)
    assert abs(far["offset_ns"] - 900 * S) <= far["error_ns"]


def test_a_log_within_a_trace_is_on_its_clock(weft, lab, tmp_path):
    inside = write_log(tmp_path / "in.csv", [(89_500 * MS, "note", 1)])
    for trace in "trace.dat", "lttng":
        done = weft.run("sync", lab / "kvm-exits" / trace, inside)
        assert "clock" in done.out and "since its times fit" in done.err
    outside = write_log(tmp_path / "out.csv", [(89_500 * MS, "note", 1), (99 * S, "note", 2)])
    weft.run("sync", lab / "kvm-exits/trace.dat", outside, status=1)
    args = lab / "kvm-exits/trace.dat", outside, "--offset", "out.csv=0"
    assert weft.events(*args)[-1]["time_ns"] == 99 * S


def switches(path, seed, clock, jitter):
    """ftrace's text. Each tracer stamps an event a little after it happens."""
    rng, stamps = random.Random(seed), random.Random(path.name)
    lines, running, time = ["# tracer: nop"], [1, 2], 50 * S
    for _ in range(3000):
        time += 2 * jitter + int(rng.expovariate(1 / (3 * MS)))
        cpu, tid = rng.randrange(2), rng.randrange(1, 6)
        lines.append(
            f"t-{running[cpu]} [{cpu:03}] ..... {seconds(clock(time + stamps.randrange(jitter)))}: "
            f"sched_switch: prev_comm=t prev_pid={running[cpu]} prev_prio=120 prev_state=S ==> "
            f"next_comm=t next_pid={tid} next_prio=120"
        )
        running[cpu] = tid
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("offset", [300 * S, 17 * MS])
def test_two_clocks_of_a_machine_are_related_by_shared_events(weft, tmp_path, offset):
    first = switches(tmp_path / "a.txt", 1, lambda t: t, 2000)
    second = switches(tmp_path / "b.txt", 1, lambda t: t + offset + (t - 50 * S) // 25_000, 2000)
    rows = weft.json("sync", first, second)["sources"]
    assert rows[1]["method"] == "events" and rows[0]["machine"] == rows[1]["machine"]
    assert abs(rows[1]["offset_ns"] + offset) <= rows[1]["error_ns"] < 100_000
    assert rows[1]["drift_ppm"] == pytest.approx(-40, abs=2)


def test_events_of_another_run_relate_nothing(weft, tmp_path):
    first = switches(tmp_path / "a.txt", 1, lambda t: t, 2000)
    weft.run("sync", first, switches(tmp_path / "b.txt", 2, lambda t: t + 300 * S, 2000), status=1)
    same = switches(tmp_path / "c.txt", 1, lambda t: t, 2000)
    row = weft.json("sync", first, same)["sources"][1]
    assert (row["method"], row["offset_ns"]) == ("clock", 0)


def test_two_boots_that_overlap_are_not_one_clock(weft, tmp_path):
    paths = [switches(tmp_path / f"{seed}.txt", seed, lambda t: t, 2000) for seed in (1, 2)]
    error = weft.run("sync", *paths, status=1).err
    assert "other threads on the same CPUs" in error and "--offset" in error


def test_a_filter_on_one_thread_makes_no_other_machine(weft, tmp_path):
    whole = switches(tmp_path / "whole.txt", 1, lambda t: t, 2000)
    lines = [line for line in whole.read_text().splitlines() if "_pid=3 " in line]
    (tmp_path / "part.txt").write_text("\n".join(["# tracer: nop", *lines, ""]))
    row = weft.json("sync", whole, tmp_path / "part.txt")["sources"][1]
    assert (row["method"], row["offset_ns"]) == ("clock", 0)


@pytest.mark.parametrize(
    ("column", "time", "resolution"),
    [("time", "89.500", MS), ("time_us", "89500000", 1000), ("time", "89.500000000", 0)],
)
def test_the_bound_includes_a_logs_last_digit(weft, lab, tmp_path, column, time, resolution):
    (tmp_path / "log.csv").write_text(f"{column},event\n{time},note\n")
    row = weft.json("sync", lab / "kvm-exits/trace.dat", tmp_path / "log.csv")["sources"][1]
    assert row["error_ns"] == resolution


def test_coarse_stamps_neither_contradict_an_order_nor_shrink_its_bound(weft, tmp_path):
    server, client = exchanges(tmp_path, lambda t: t - 993 * S + 300_000)
    client.write_text(re.sub(r"(\.\d{3})\d{6}", r"\1", client.read_text()))
    row = weft.json("sync", server, client, "--order", ORDER)["sources"][1]
    assert row["violated"] == 0
    assert abs(row["offset_ns"] - 993 * S + 300_000) + MS <= row["error_ns"] < 5 * MS


def test_a_written_tsc_offset_places_even_a_quiet_guest(weft, tmp_path):
    def line(time, text):
        return f"qemu-77 [001] ..... {time}: {text}\n"

    def host(offset):
        details = "rip 0x1000 info1 0x0 info2 0x0 intr_info 0x0 error_code 0x0"
        lines = [line(10**11, f"kvm_write_tsc_offset: vcpu=0 prev=0 next={offset % 2**64}")]
        for time in range(10**11 + 1000, 10**11 + 10**8, 10**7):
            lines.append(line(time, "kvm_entry: vcpu 0, rip 0x1000"))
            lines.append(line(time + 50_000, f"kvm_exit: vcpu 0 reason hlt {details}"))
        (tmp_path / "host.txt").write_text("# tracer: nop\n" + "".join(lines))
        return tmp_path / "host.txt"

    guest = tmp_path / "guest.txt"
    marks = [
        f"a-1 [000] ..... {10**10 + 9000 + n * 10**7}: tracing_mark_write: m" for n in range(4)
    ]
    guest.write_text("\n".join(["# tracer: nop", *marks, ""]))
    result = weft.json("sync", host(-9 * 10**10), guest, "--hz", "2G")
    row = result["sources"][1]
    assert (row["method"], row["offset_ns"], result["vcpus"][0]["tid"]) == ("guest", 45 * S, 77)
    assert row["error_ns"] < 10
    weft.run("sync", host(-9 * 10**10 - 10**6), guest, "--hz", "2G", status=1)


# The shape of LTTng's net events, less the fields that do not matter here.
NET_METADATA = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; signed = false; } := u8;
typealias integer { size = 32; align = 8; signed = false; byte_order = be; } := be32;
trace { major = 1; minor = 8; byte_order = le; };
env { hostname = "HOST"; };
clock { name = boot; freq = 1000000000; };
stream { event.header := struct {
    u8 id;
    integer { size = 64; align = 8; signed = false; map = clock.boot.value; } timestamp;
}; };
struct packet {
    enum : u8 { _unknown, _ipv4 } _network_header_type;
    variant <_network_header_type> {
        struct { } _unknown;
        struct {
            enum : u8 { _unknown, _tcp } _transport_header_type;
            variant <_transport_header_type> {
                struct { } _unknown;
                struct { be32 _seq; be32 _ack_seq; u8 _flags; } _tcp;
            } _transport_header;
        } _ipv4;
    } _network_header;
};
event { name = net_dev_queue; id = 0; fields := struct packet; };
event { name = net_if_receive_skb; id = 1; fields := struct packet; };
"""


def write_net_trace(folder, segments):
    """Segments are (time, 0 if sent or 1 if received, sequence number)."""
    folder.mkdir()
    (folder / "metadata").write_text(NET_METADATA.replace("HOST", folder.name))
    records = [
        struct.pack("<BQ", way, int(time)) + struct.pack(">BBIIB", 1, 1, seq, 7, 0x18)
        for time, way, seq in sorted(segments)
    ]
    arp = struct.pack("<BQB", 0, 0, 0)
    (folder / "stream").write_bytes(arp + b"".join(records))
    return folder


def test_no_segment_arrives_before_it_is_sent(weft, tmp_path):
    def clock(time):
        return 3 * S + time * (1 + 60e-6)

    rng = random.Random(2)
    near, far = [], []
    for seq in range(1000):
        time = seq * 50 * MS + S
        arrival = time + 40_000 + rng.expovariate(1 / 100_000)
        if seq % 2:
            near.append((time, 0, seq))
            far.append((clock(arrival), 1, seq))
        else:
            far.append((clock(time), 0, seq))
            near.append((arrival, 1, seq))
        if seq % 50 == 1:
            near.append((time - 20 * MS, 0, seq))  # This one was lost, and sent again.
    args = write_net_trace(tmp_path / "near", near), write_net_trace(tmp_path / "far", far)
    row = weft.json("sync", *args)["sources"][1]
    assert (row["method"], row["constraints"], row["violated"]) == ("packets", 1000, 0)
    assert abs(row["offset_ns"] + 3 * S / (1 + 60e-6)) <= row["error_ns"] < 100_000
    sent = set()
    for event in weft.events(*args):
        key = str(event["fields"])
        assert event["name"] == "net_dev_queue" or key in sent
        sent.add(key)
    one_way = write_net_trace(tmp_path / "deaf", [each for each in far if each[1]])
    assert "one way" in weft.run("sync", args[0], one_way, status=1).err
