"""Relating simulated KVM guests to their host, both as ftrace's text."""

import random
import re

import pytest
from story import START, US, seconds

OFFSET = 50 * 10**9
EXIT = "rip 0x1000 info1 0x0 info2 0x0 intr_info 0x0 error_code 0x0"


def save(path, events):
    lines = [f"{who} ..... {seconds(ns)}: {text}" for ns, who, text in sorted(events)]
    path.write_text("\n".join(["# tracer: nop", *lines, ""]))
    return path


def busy_guest(tmp_path, ids, name):
    """CPU 0 halts and the others never do. An id of None is a vCPU that the host did not see."""
    rng = random.Random(1)
    host, guest, now = [], [], START

    def thread(cpu):
        return f"{name.format(cpu):>16}-{500 + cpu} (    499) [{cpu:03}]"

    def tick(ns, cpu):
        guest.append((ns - OFFSET, f"{'work':>16}-{100 + cpu} [{cpu:03}]", "tracing_mark_write: x"))

    for cpu, kvm_id in enumerate(ids):
        if kvm_id is not None:
            host.append((now, thread(cpu), f"kvm_entry: vcpu {kvm_id}, rip 0x1000"))
    for _ in range(100):
        tick(now + 5 * US, 0)
        now += rng.randrange(300, 600) * US
        tick(now - 5 * US, 0)
        host.append((now, thread(0), f"kvm_exit: vcpu 0 reason HLT {EXIT}"))
        for cpu in range(1, len(ids)):
            tick(now + cpu * US, cpu)
        now += rng.randrange(500, 3000) * US
        host.append((now, thread(0), "kvm_entry: vcpu 0, rip 0x1000"))
    return save(tmp_path / "host.txt", host), save(tmp_path / "guest.txt", guest)


@pytest.mark.parametrize(
    ("ids", "name", "tids"),
    [
        ([0, 1, 2, 4, 5, 6], "qemu", [500, 501, 502, 503, 504, 505]),
        ([0, 1, 2, None, 5, 6], "CPU {}/KVM", [500, 501, 502, None, 504, 505]),
        ([0, 1, 2, None, 5, 6], "qemu", [500, 501, 502, None, None, None]),
    ],
)
def test_a_busy_cpu_gets_a_thread_only_by_a_number_that_is_sure(weft, tmp_path, ids, name, tids):
    paths = busy_guest(tmp_path, ids, name)
    assert [row["tid"] for row in weft.json("sync", *paths)["vcpus"]] == tids
    entries = weft.events(*paths, "-e", "kvm_entry")
    assert all(it["vcpu"] == it["tid"] - 500 for it in entries if it["tid"] in tids)


def ticking_guest(seed=1, count=120, offset=OFFSET):
    """A vCPU that wakes, exits briefly, and halts. Its exits are as short as on hardware."""
    rng = random.Random(seed)
    host, guest, now = [], [], START
    vcpu, idle = f"{'CPU 0/KVM':>16}-500 [003]", f"{'<idle>':>16}-0 [003]"

    def switch(ns, who, old, new):
        fields = f"prev_comm=t prev_pid={old} prev_prio=120 prev_state=S ==> next_comm=t"
        host.append((ns, who, f"sched_switch: {fields} next_pid={new} next_prio=120"))

    for _ in range(count):
        switch(now - 3 * US, idle, 0, 500)
        for reason in "MSR_WRITE", "HLT":
            host.append((now, vcpu, "kvm_entry: vcpu 0, rip 0x1000"))
            for _ in range(2):
                now += rng.randrange(200, 900)
                guest.append((now - offset, f"{'work':>16}-70 [000]", "tracing_mark_write: x"))
            now += rng.randrange(200, 900)
            host.append((now, vcpu, f"kvm_exit: vcpu 0 reason {reason} {EXIT}"))
            now += 400
        switch(now + 2 * US, vcpu, 500, 0)
        now += rng.randrange(2000 * US, 9000 * US)
    return host, guest


def sync(weft, tmp_path, host, guest):
    paths = save(tmp_path / "host.txt", host), save(tmp_path / "guest.txt", guest)
    return weft.json("sync", *paths)["sources"][1]


@pytest.mark.parametrize("first", range(300, 306))
@pytest.mark.parametrize("length", [60, 63])
def test_a_hole_in_the_hosts_recording_spoils_no_offset(weft, tmp_path, first, length):
    host, guest = ticking_guest()
    row = sync(weft, tmp_path, host[:first] + host[first + length :], guest)
    assert abs(row["offset_ns"] - OFFSET) <= row["error_ns"] < 10 * US


@pytest.mark.parametrize("fraction", [1, 321, 499, 750])
def test_the_bound_covers_stamps_in_microseconds(weft, tmp_path, fraction):
    host, guest = ticking_guest(offset=OFFSET + fraction)
    paths = [tmp_path / "host.txt", tmp_path / "guest.txt"]
    for path, events in zip(paths, (host, guest), strict=True):
        path.write_text(re.sub(r"(\.\d{6})\d{3}:", r"\1:", save(path, events).read_text()))
    row = weft.json("sync", *paths)["sources"][1]
    assert abs(row["offset_ns"] - OFFSET - fraction) + US <= row["error_ns"] < 10 * US


def test_a_guest_with_its_hosts_uptime_is_found_or_refused(weft, tmp_path):
    host, guest = ticking_guest(offset=200_000 * US)
    assert sync(weft, tmp_path, host, guest)["offset_ns"] == pytest.approx(200_000 * US, abs=US)
    paths = tmp_path / "host.txt", save(tmp_path / "guest.txt", guest[200:220])
    assert "--machine-of" in weft.run("sync", *paths, status=1).err
    names = [f"--machine-of={path.name}=one" for path in paths]
    assert weft.json("sync", *paths, *names)["sources"][1]["method"] == "clock"


def test_a_few_events_in_the_vcpus_thread_show_a_trace_to_be_the_hosts(weft, tmp_path):
    host, _ = ticking_guest()
    exits = [(ns, who) for ns, who, text in host if "HLT" in text]
    own = [(ns + 100, who, "tracing_mark_write: x") for ns, who in exits[10:13]]
    assert sync(weft, tmp_path, host, own)["method"] == "clock"
