import re
from collections import Counter

import pytest
from story import START, US, Story, by, truths
from test_xen import record, window

TRACERS = ["perf.data", "trace.dat", "lttng"]


def perf_table(path):
    found = re.findall(r"(\S+) +(\d+) +\S+% +\S+% +(\S+)us +(\S+)us +(\S+)us", path.read_text())
    return {key: (int(count), *(float(us) * US for us in times)) for key, count, *times in found}


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("key", ["reason", "ioport", "mmio"])
def test_rows_are_those_of_perf_kvm_stat(weft, lab, tracer, key):
    folder = lab / "kvm-exits"
    wanted = perf_table(folder / f"ref/perf-kvm-stat-{key.replace('reason', 'vmexit')}.txt")
    rows = by("key", weft.json("exits", "--by", key, folder / tracer)["rows"])
    assert {k: row["count"] for k, row in rows.items()} == {k: v[0] for k, v in wanted.items()}
    for name, (_, *times) in wanted.items() if tracer == "perf.data" else ():
        got = [rows[name][column] for column in ("min_ns", "max_ns", "mean_ns")]
        if name.endswith(":PIN"):  # perf leaves out the wait for the value.
            assert all(own > perfs for own, perfs in zip(got, times, strict=True))
        else:
            assert got == pytest.approx(times, abs=11)


@pytest.mark.parametrize("tracers", [*([tracer] for tracer in TRACERS), TRACERS])
def test_the_slow_exits_are_the_planted_ones(weft, lab, tracers):
    folder = lab / "kvm-exits"
    files = list(folder.glob("*.truth.txt"))
    threads = by("name", truths("thread", *files))
    paths = [folder / tracer for tracer in tracers]
    for kinds, flags in (["slow_out"], []), (["slow_out", "long_hlt"], ["--include-idle"]):
        planted = [threads[it["thread"]]["tid"] for kind in kinds for it in truths(kind, *files)]
        result = weft.json("exits", "--threshold", "18ms", *flags, *paths)
        assert Counter(it["tid"] for it in result["slow"]) == Counter(planted)
        assert {it["state"] for it in result["slow"]} == {"blocked"}
        assert sum(row["count"] for row in result["rows"]) == 2369


def test_vms_and_vcpus_stay_apart(weft, lab):
    path = lab / "kvm-exits/perf.data"
    rows = weft.json("exits", "--by", "vcpu,reason", path)["rows"]
    cpuids = {(r["vm"], r["vcpu"]): r["count"] for r in rows if r["reason"] == "cpuid"}
    assert cpuids == {(233, 0): 500, (233, 1): 250, (234, 0): 120}
    assert (
        by("key", weft.json("exits", "--vm", 233, "--vcpu", 1, path)["rows"])["hlt"]["count"] == 2
    )
    rows = weft.json("exits", "--by", "vcpu", lab / "kvm-exits/trace.dat")["rows"]
    assert sorted((r["vm"], r["tid"]) for r in rows) == [(None, 237), (None, 238), (None, 239)]


def test_a_slow_exit_names_who_took_the_cpu(weft, lab):
    path = lab / "host-guest/mono/host.dat"
    (slow,) = weft.json("exits", "--threshold", "90ms", path)["slow"]
    assert (slow["key"], slow["state"], slow["preempted_by_tid"]) == ("interrupt", "preempted", 330)
    table = weft.run("exits", "--threshold", "90ms", "--only-slow", path).out
    assert "cpu-thief (330)" in table
    assert "p99" not in table


def test_percentiles_are_within_one_percent(weft, tmp_path):
    story, us = Story(), 0
    story.switch(0, 0, 9)
    lengths = [1 + i * i % 9973 for i in range(5000)]
    for length in lengths:
        story.vm_exit(us, 0, "EPT_VIOLATION")
        story.vm_entry(us := us + length, 0)
    (row,) = weft.json("exits", "--hist", story.save(tmp_path / "story.txt"))["rows"]
    lengths.sort()
    assert (row["key"], row["total_ns"]) == ("EPT_VIOLATION", sum(lengths) * US)
    assert row["p50_ns"] == pytest.approx(lengths[2499] * US, rel=0.01)
    assert row["p99_ns"] == pytest.approx(lengths[4949] * US, rel=0.01)
    for bucket in row["histogram"]:
        assert bucket["count"] == sum(
            bucket["low_ns"] <= n * US < bucket["high_ns"] for n in lengths
        )


def test_a_long_list_of_slow_exits_is_whole(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 9)
    for i in range(40000):
        story.vm_exit(i * 10, 0, "CPUID")
        story.vm_entry(i * 10 + 2 + i % 7, 0)
    path = story.save(tmp_path / "story.txt")
    slow = weft.json("exits", "--threshold", "1us", path)["slow"]
    assert [it["time_ns"] for it in slow] == [START + i * 10 * US for i in range(40000)]
    worst = weft.json("exits", "--threshold", "1us", "--sort", "duration", "--limit", 2, path)
    assert [(it["time_ns"] - START, it["duration_ns"]) for it in worst["slow"]] == [
        (60 * US, 8 * US),
        (130 * US, 8 * US),
    ]


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ("exit_reason,isa\n{0},48,1\n{1},2147483681,1", ["EPT_VIOLATION", "INVALID_STATE"]),
        ("exit_reason,isa\n{0},1024,2\n{1},999,2", ["npf", "0x3e7"]),
        ("esr_ec,ret\n{0},36,2\n{1},0,0", ["DABT_LOW", "IRQ"]),
    ],
)
def test_codes_have_their_vendors_names(weft, tmp_path, fields, names):
    exits = fields.format("1.0,kvm_exit,5", "3.0,kvm_exit,5")
    log = f"time,event,tid,{exits}\n2.5,kvm_entry,5,,\n3.5,kvm_entry,5,,\n"
    (tmp_path / "exits.csv").write_text(log)
    assert [row["key"] for row in weft.json("exits", tmp_path / "exits.csv")["rows"]] == names


@pytest.mark.parametrize("folder", ["all-classes", "all-classes-4.20"])
def test_xen_exits(weft, lab, folder):
    path = lab / "xen" / folder / "trace.xen.zst"
    recorded = Counter(e["labels"]["exit_reason"] for e in weft.events(path, "-e", "hvm:vmexit"))
    rows = weft.json("exits", path)["rows"]
    assert recorded.total() - 4 <= sum(row["count"] for row in rows) <= recorded.total()
    assert {row["key"] for row in rows} <= set(recorded)
    assert all(re.fullmatch(r"d\d+", r["vm"]) for r in weft.json("exits", "--by=vm", path)["rows"])


def test_xen_ports_and_addresses(weft, tmp_path):
    runs_d3v1, vmexit, vmentry, port_write, memory_read = (
        0x21101,
        0x81102,
        0x81001,
        0x82216,
        0x82017,
    )
    records = [
        record(runs_d3v1, 10, 3 << 16 | 1),
        *(record(vmexit, 100, 30, 0, 0), record(port_write, None, 0x3F8, 1), record(vmentry, 170)),
        *(
            record(vmexit, 200, 48, 0, 0),
            record(memory_read, None, 0xFEE0, 1),
            record(vmentry, 230),
        ),
    ]
    (tmp_path / "trace.xen").write_bytes(window(0, *records))
    result = weft.json("exits", "--hz=1G", "--by=vcpu,reason,ioport,mmio", tmp_path / "trace.xen")
    assert [(row["key"], row["total_ns"]) for row in result["rows"]] == [
        ("d3v1 IO_INSTRUCTION 0x3f8:POUT", 70),
        ("d3v1 EPT_VIOLATION 0xfee0:R", 30),
    ]


def test_a_ports_read_counts_from_its_exit_and_a_write_from_its_event(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 10)
    for us, access in (100, "read"), (200, "write"):
        story.vm_exit(us, 0, "IO_INSTRUCTION")
        story.event(us + 40, 0, f"kvm_pio: pio_{access} at 0x2f8 size 1 count 1 val 0x41 ")
        story.vm_entry(us + 45, 0)
    rows = weft.json("exits", "--by", "ioport", story.save(tmp_path / "story.txt"))["rows"]
    assert {r["key"]: r["total_ns"] for r in rows} == {"0x2f8:PIN": 45 * US, "0x2f8:POUT": 5 * US}


def test_halt_polling_is_not_the_hypervisors_overhead(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 10)
    story.vm_entry(0, 0)
    for us, reason, length in (20, "HLT", 180), (220, "CPUID", 3):
        story.vm_exit(us, 0, reason)
        story.vm_entry(us + length, 0)
    story.switch(300, 0, 0)
    (row,) = weft.json("vcpus", story.save(tmp_path / "story.txt"))["rows"]
    assert [row[f"{key}_ns"] // US for key in ("running", "polling", "hypervisor")] == [300, 180, 3]
    segments = weft.json("why", "--tid", 10, tmp_path / "story.txt")["segments"]
    in_exits = [it["end_ns"] - it["begin_ns"] for it in segments if it["state"] == "hypervisor"]
    assert in_exits == [3 * US]


def test_a_vcpus_name_outranks_its_apic_id(weft, tmp_path):
    story = Story({10: "CPU 3/KVM"})
    story.switch(0, 0, 10)
    story.vm_exit(10, 0, "CPUID", vcpu=4)
    story.vm_entry(12, 0, vcpu=4)
    (row,) = weft.json("exits", "--vcpu", 3, story.save(tmp_path / "story.txt"))["rows"]
    assert row["total_ns"] == 2 * US


def test_vcpus_names_the_host_that_recorded_no_switches(weft, tmp_path):
    paths = []
    for name in "blind", "whole":
        story = Story()
        if name == "whole":
            story.switch(0, 0, 10)
        story.running[0] = 10
        story.vm_exit(10, 0, "CPUID")
        story.vm_entry(12, 0)
        paths.append(story.save(tmp_path / f"{name}.txt"))
    other = Story()
    other.switch(0, 0, 30)
    paths.append(other.save(tmp_path / "other.txt"))

    def vcpus(second, status):
        machines = [f"--machine-of={path}={path.stem}" for path in (paths[0], second)]
        return weft.run("vcpus", paths[0], second, f"--offset={second}=0", *machines, status=status)

    assert "no switches were recorded on blind," in vcpus(paths[1], 0).err
    assert "no switches were recorded on blind," in vcpus(paths[2], 1).err
