"""Relating simulated KVM guests to their host, both as ftrace's text."""

import random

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
