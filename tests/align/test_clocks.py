"""Relating clocks, on the lab's recordings."""

import re
import shutil

import pytest
from story import by, truths

SYNC_HYPERCALL = 0x5359
SYNC_ORDER = "sync_before.value < kvm_hypercall.a0 < sync_after.value"
MONO_OFFSET = 62_698_181_760  # From the pairs of TSC and clock readings on either side.
TSC_OFFSET = 135_365_913_146  # KVM's own, in cycles.
TSC_HZ = 2_445_414_000


def sources(weft, *args):
    return weft.json("sync", *args)["sources"]


def methods(weft, *args):
    return [source["method"] for source in sources(weft, *args)]


def assert_syncs_in_order(weft, *args):
    steps = []
    for event in weft.events(*args, "-e", "sync_*,kvm_hypercall"):
        marker = re.search(r"sync_(before|after) (\d+)", str(event["fields"]))
        if marker:
            steps.append((int(marker[2]), 0 if marker[1] == "before" else 2))
        elif event["fields"]["nr"] == SYNC_HYPERCALL:
            steps.append((event["fields"]["a0"], 1))
    assert len(steps) == 3 * 36
    assert steps == sorted(steps)


def edited_copy(trace, folder, *replacements):
    """An LTTng trace with other metadata. It is in packets, so the lengths must stay."""
    shutil.copytree(trace, folder)
    for metadata in folder.rglob("metadata"):
        data = metadata.read_bytes()
        for old, new in replacements:
            data, count = re.subn(old, new, data)
            assert count
        metadata.write_bytes(data)
    return folder


def boot_id(trace):
    metadata = next(trace.rglob("metadata")).read_bytes()
    return re.search(rb'name = "monotonic";\s+uuid = "([^"]+)"', metadata)[1]


@pytest.fixture
def mono(lab):
    return lab / "host-guest/mono"


@pytest.mark.parametrize("host", ["host.dat", "host.perf.data", "host-lttng"])
@pytest.mark.parametrize("guest", ["guest.dat", "guest-lttng"])
def test_a_guest_needs_no_help_under_any_tracers(weft, mono, host, guest):
    result = weft.json("sync", mono / host, mono / guest)
    assert [source["method"] for source in result["sources"]] == ["timeline", "guest"]
    assert result["sources"][1]["violated"] == 0
    assert [(row["machine"], row["cpu"], row["tid"]) for row in result["vcpus"]] == [
        ("guest", 0, 247)
    ]
    assert_syncs_in_order(weft, mono / host, mono / guest)


def test_the_true_offset_is_within_the_bound_whichever_comes_first(weft, mono):
    for names, sign in (("host.dat", "guest.dat"), 1), (("guest.dat", "host.dat"), -1):
        second = sources(weft, *(mono / name for name in names))[1]
        assert abs(second["offset_ns"] - sign * MONO_OFFSET) <= second["error_ns"] < 150_000


def test_a_guest_in_cycles_borrows_the_rate(weft, lab):
    tsc = lab / "host-guest/tsc"
    guest = sources(weft, tsc / "host.dat", tsc / "guest.dat", "--hz", f"host.dat={TSC_HZ}")[1]
    assert guest["hz"] == TSC_HZ
    assert abs(guest["offset_ns"] - TSC_OFFSET * 10**9 / TSC_HZ) <= guest["error_ns"] < 100_000
    done = weft.run("sync", tsc / "host.dat", tsc / "guest.dat")
    assert "2.4 GHz" in done.err and "--hz" in done.err
    assert_syncs_in_order(weft, tsc / "host.dat", tsc / "guest.dat")


def test_each_cpu_of_a_guest_gets_its_thread(weft, lab):
    folder = lab / "two-vcpus"
    args = folder / "host.dat", folder / "guest.dat", "--hz", TSC_HZ
    result = weft.json("sync", *args)
    guest = result["sources"][1]
    cycles = int(re.search(r"tsc-offset:-(\d+)", (folder / "vm.truth.txt").read_text())[1])
    assert abs(guest["offset_ns"] - cycles * 10**9 / TSC_HZ) <= guest["error_ns"] < 100_000
    assert (guest["constraints"], guest["violated"]) == (4935, 0)
    assert [(row["cpu"], row["tid"]) for row in result["vcpus"]] == [(0, 247), (1, 248)]
    assert_syncs_in_order(weft, *args)


def test_five_recordings_make_two_machines(weft, mono):
    names = ["guest-lttng", "host.dat", "guest.dat", "host-lttng", "host.perf.data"]
    rows = sources(weft, *(mono / name for name in names))
    assert [row["machine"] for row in rows] == ["guest", "lab", "guest", "lab", "lab"]
    assert [row["method"] for row in rows].count("guest") == 1
    assert rows[2]["error_ns"] == 0
    assert rows[3]["error_ns"] == rows[1]["error_ns"] > 0


def test_a_guest_with_its_hosts_name_is_a_machine_of_its_own(weft, mono, tmp_path):
    host = edited_copy(mono / "host-lttng", tmp_path / "h", (b'"lab";\n\t', b'"guest";'))
    guest = shutil.copy(mono / "guest.dat", tmp_path / "web.dat")
    assert [row["machine"] for row in sources(weft, host, guest)] == ["guest", "web"]
    named = sources(weft, host, guest, "--machine-of", "web.dat=shop")
    assert [row["machine"] for row in named] == ["guest", "shop"]


@pytest.mark.parametrize(
    ("host", "guest"),
    [
        ("host-guest/tsc/host.dat", "host-guest/mono/guest.dat"),
        ("host-guest/mono/host.dat", "host-guest/tsc/guest.dat"),
        ("host-guest/agent/host.dat", "host-guest/mono/guest-lttng"),
        ("kvm-exits/trace.dat", "host-guest/mono/guest.dat"),
        ("two-vcpus/host.dat", "host-guest/tsc/guest.dat"),
        ("host-guest/agent/host.dat", "two-vcpus/guest.dat"),
    ],
)
def test_a_guest_of_another_run_is_declined(weft, lab, host, guest):
    error = weft.run("print", lab / host, lab / guest, "--hz", TSC_HZ, status=1).err
    assert "another run" in error and "--offset" in error and "--order" in error


def test_the_wall_clock_is_the_last_resort_and_warns(weft, lab, mono):
    args = lab / "kvm-exits/lttng", mono / "guest-lttng"
    guest = sources(weft, *args)[1]
    assert (guest["method"], guest["offset_ns"], guest["error_ns"]) == ("wall", 0, None)
    error = weft.run("sync", *args).err
    assert "wall clocks alone" in error and "does not fit as a guest" in error


def test_the_agents_record_is_used(weft, lab):
    args = lab / "host-guest/agent/host.dat", lab / "host-guest/agent/host-guest1.dat"
    result = weft.json("sync", *args)
    assert result["sources"][1]["method"] == "recorded"
    assert [row["tid"] for row in result["vcpus"]] == [259]
    assert_syncs_in_order(weft, *args)


def test_three_tracers_on_a_host_share_its_clock(weft, lab):
    args = [lab / "kvm-exits" / name for name in ("perf.data", "trace.dat", "lttng")]
    rows = sources(weft, *args)
    assert [row["method"] for row in rows] == ["timeline", "clock", "clock"]
    assert {row["machine"] for row in rows} == {"lab"}
    assert "boot is assumed" in rows[1]["remark"]
    assert not weft.run("sync", *args).err
    calls = weft.events(*args, "-e", "kvm_hypercall")
    keys = [(event["tid"], event["fields"]["a0"]) for event in calls]
    for key in keys:
        times = [event["time_ns"] for event, own in zip(calls, keys, strict=True) if own == key]
        assert len(times) == 3 and max(times) - min(times) < 1_000_000


def test_two_boots_are_not_one_clock(weft, lab, tmp_path):
    error = weft.run("info", lab / "sched/trace.dat", lab / "kvm-exits/trace.dat", status=1).err
    assert "do not overlap" in error
    trace = lab / "sched/lttng"
    old = boot_id(trace)
    other = edited_copy(trace, tmp_path / "other", (old, old[:-4] + b"0123"))
    rows = sources(weft, trace, other)
    assert [(row["machine"], row["method"]) for row in rows] == [
        ("lab", "timeline"),
        ("lab-2", "wall"),
    ]
    assert methods(weft, trace, lab / "sched/trace.dat", other)[1:] == ["clock", "wall"]


def test_a_container_is_part_of_its_machine(weft, lab, tmp_path):
    session = lab / "formats/lttng/discarded"
    inner = edited_copy(session / "ust", tmp_path / "ust", (b'"lab"', b'"box"'))
    rows = sources(weft, inner, session / "kernel")
    assert [(row["machine"], row["method"]) for row in rows] == [
        ("lab", "timeline"),
        ("lab", "clock"),
    ]
    assert rows[1]["remark"] is None


def test_machine_of_joins_and_parts(weft, lab):
    args = lab / "sched/trace.dat", lab / "sched/perf.data"
    weft.run("sync", *args, "--machine-of", "perf.data=other", status=1)
    both = ["--machine-of", "perf.data=db", "--machine-of", "trace.dat=db"]
    assert [row["machine"] for row in sources(weft, *args, *both)] == ["db", "db"]


def test_dom0_is_on_xens_tsc_and_takes_its_rate(weft, lab):
    folder = lab / "xen/dom0-ftrace"
    args = folder / "trace.xen.zst", folder / "trace.dat.zst"
    xen, dom0 = sources(weft, *args)
    assert (xen["machine"], dom0["machine"], dom0["method"]) == ("xen", "dom0", "clock")
    assert dom0["hz"] == xen["hz"] and not weft.run("sync", *args).err
    marks = weft.events(*args, "-e", "print")
    assert marks and {event["vm"] for event in marks} == {"d0"}
    # A rate that is wrong for one of them scales it, but leaves the order of events alone.
    order = [event["name"] for event in weft.events(*args)]
    assert [event["name"] for event in weft.events(*args, "--hz", "trace.dat.zst=1G")] == order


def test_offset_outranks_the_rest_and_still_finds_the_vcpu(weft, mono):
    args = mono / "host.dat", mono / "guest.dat", "--offset", f"guest.dat={MONO_OFFSET}ns"
    result = weft.json("sync", *args)
    guest = result["sources"][1]
    assert (guest["method"], guest["offset_ns"]) == ("offset", MONO_OFFSET)
    assert [row["tid"] for row in result["vcpus"]] == [247]


def test_order_by_markers(weft, mono):
    args = mono / "host.dat", mono / "guest.dat", "--order", SYNC_ORDER
    guest = sources(weft, *args)[1]
    assert (guest["method"], guest["constraints"], guest["violated"]) == ("order", 72, 0)
    assert guest["offset_ns"] == pytest.approx((62_698_093_000 + 62_698_239_000) / 2, abs=1000)
    assert abs(guest["offset_ns"] - MONO_OFFSET) <= guest["error_ns"]
    assert methods(weft, *args, mono / "host-lttng") == ["timeline", "order", "clock"]
    assert_syncs_in_order(weft, *args)


@pytest.mark.parametrize("host", ["trace.dat", "lttng"])
@pytest.mark.parametrize("rate", ["exact", "nominal", "unknown"])
def test_bare_metal_joins_by_order(weft, lab, host, rate):
    folder = lab / "kvm-exits"
    tid = by("name", truths("thread", folder / "alpha.truth.txt"))["alpha-vcpu0"]["tid"]
    order = f"vmmcall_begin.value < kvm_hypercall[tid == {tid}].a0 < vmmcall_end.value"
    hz = {"exact": ["--hz", "2445416k"], "nominal": ["--hz", "2.4G"], "unknown": []}[rate]
    args = folder / host, folder / "alpha-vcpu0.csv", "--order", order, *hz
    log = sources(weft, *args)[1]
    assert log["machine"] == "alpha-vcpu0"
    assert log["hz"] / (1 + log["drift_ppm"] / 1e6) == pytest.approx(2_445_416_000, rel=2e-4)
    assert ("probably wrong" in weft.run("sync", *args).err) == (rate == "nominal")
    letters = {"cpuid_begin": "(", "cpuid_end": ")"}
    story = "".join(
        letters.get(event["name"], "x" if event["tid"] == tid else "")
        for event in weft.events(*args, "-e", "*cpuid*")
    )
    assert story.count("(x)") >= 490


def test_a_merged_trace_keeps_the_account_and_can_be_moved(weft, mono, tmp_path):
    args = mono / "host.dat", mono / "guest.dat"
    weft.run("merge", "-o", tmp_path / "both", *args)
    before = weft.json("sync", *args)
    assert weft.json("sync", tmp_path / "both") == before
    rows = sources(weft, mono / "host-lttng", tmp_path / "both")
    assert [(row["machine"], row["method"]) for row in rows] == [
        ("lab", "timeline"),
        ("lab", "clock"),
        ("guest", "guest"),
    ]
    guest = before["sources"][1]
    assert rows[2]["offset_ns"] == guest["offset_ns"] + rows[1]["offset_ns"]
    assert rows[2]["error_ns"] == guest["error_ns"]


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--offset", "guest.dat", "SOURCE="),
        ("--offset", "guest.dat=5", "not a duration"),
        ("--offset", "gest.dat=5s", "guest.dat"),
        ("--offset", "host.dat=5s", "comes first"),
        ("--hz", "fast", "not a rate"),
        ("--hz", "guest.dat=1G", "does not count cycles"),
        ("--machine-of", "guest.dat=", "SOURCE="),
        ("--order", "sync_before.value", "form"),
        ("--order", "sync_before.value <", "form"),
        ("--order", "sync_before.value <= kvm_hypercall.a0", "form"),
        ("--order", "sync_before.value < kvm_hypercall[a0 < 5.a0", "form"),
        ("--order", "sync_befor.value < kvm_hypercall.a0", "sync_before"),
        ("--order", "sync_before.value < kvm_hypercall.a9", "no field"),
    ],
)
def test_mistakes_in_options(weft, mono, option, value, said):
    done = weft.run("sync", mono / "host.dat", mono / "guest.dat", option, value, status=2)
    assert said in done.err and option in done.err
