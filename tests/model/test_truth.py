"""Small inputs from other kernels and tools, and partial recordings, whose answers are known.

Each is a folder of tests/cases/truth. All but perf-deferred-callchain are made up, in the form that
the kernel's or the tracer's source prescribes.
"""

import json
import re
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases/truth"
MS = 10**6
SENSOR, LOGGER = 536871168, 536871680  # Zephyr's threads, which are known by their addresses.
CHECKS = {}


def case(*names):
    """Registers the check of those folders. It runs in each of them."""

    def register(check):
        CHECKS.update(dict.fromkeys(names, check))
        return check

    return register


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.iterdir()))
def test_case(weft, monkeypatch, name):
    monkeypatch.chdir(CASES / name)
    CHECKS[name](weft)


def total(rows, column):
    return sum(row[column] or 0 for row in rows)


def by_tid(weft, trace, column, **options):
    return {row["tid"]: row[column] for row in weft.json("sched", trace, **options)["rows"]}


def findings(weft, trace):
    return [finding["text"] for finding in weft.json("report", trace)["findings"]]


def report_on_one_line(weft, *traces):
    return " ".join(weft.run("report", *traces).out.split())


# Partial recordings


@case("dead-thread-waits")
def a_thread_that_has_exited_does_not_wait(weft):
    """Two switches are missing. pool-2 is woken, writes its own exit event 40 us later and is
    freed. It cannot be waiting at the end."""
    assert findings(weft, "trace.txt") == []


@case("exit-across-hole")
def a_hole_is_not_an_exit(weft):
    """Lines are missing after one exit, with no notice of loss. The idle task then runs on that CPU
    and is switched to the vCPU, which proves the hole. Every whole MSR_WRITE exit takes 2 us; the
    one before the hole has no known end."""
    rows = weft.json("exits", "host.txt")["rows"]
    assert max(row["max_ns"] for row in rows if row["key"] == "MSR_WRITE") <= 2000
    assert findings(weft, "host.txt") == []


@case("guest-beside-host-hole")
def a_hole_does_not_move_the_guest(weft):
    """A guest and its host, with exits as short as on hardware. The host lacks a stretch of lines,
    which its own switches show. The halts outside that stretch fix the offset to under 1 us."""
    guest = weft.json("sync", "host.txt", "guest.txt")["sources"][1]
    assert abs(guest["offset_ns"] - 4321000000321) < 5000


@case("pid-filtered-wait")
def no_wait_spans_switches_that_a_filter_hid(weft):
    """Recorded with set_event_pid: only switches to or from render are there. ksoftirqd/3 is woken,
    runs unseen, and is next seen much later. The CPU goes idle in between, and its switches do not
    chain, so the wait is unknown."""
    assert (by_tid(weft, "trace.txt", "max_wait_ns").get(34) or 0) < MS
    assert findings(weft, "trace.txt") == []


@case("statistics-count-more")
def events_that_the_statistics_count_are_missed_aloud(weft):
    """The file holds 80 events, but its statistics say that the kernel had 9000, with no overrun:
    something else drained the buffer. A file from trace-cmd split looks the same, so a warning is
    enough."""
    done = weft.run("report", "trace.dat", status=(0, 3))
    said = (done.out + done.err).replace("none lost", "")
    assert re.search(r"missing|\blost\b|statistics|fewer|9000|8920", said)


# What the report vouches for


@case("guest-stuck-in-exits")
def a_guest_that_makes_no_progress_is_not_healthy(weft):
    """The guest never gets past one instruction: 300 exits in a row at one rip, and 97% of its time
    in the hypervisor."""
    assert weft.json("report", "host.txt")["healthy"] is not True


@case("healthy-without-times")
def a_trace_without_times_is_not_healthy(weft):
    """function_graph text with no time column. The interrupt lasts tens of ms, but its two events
    have no times, so no duration was measured."""
    assert weft.json("report", "graph.txt")["healthy"] is not True


@case("loss-makes-spans-examined")
def absent_spans_are_not_vouched_for(weft):
    """A ring buffer that wrapped, and no spans."""
    assert not re.search(r"stands out in[^.]*spans", report_on_one_line(weft, "trace.txt"))


@case("vcpus-not-recorded-on-host")
def unrecorded_vcpus_are_not_vouched_for(weft):
    """The host recorded only entries and exits; the guest has switches. Stolen time cannot be
    known, and no window or filter is to blame for that."""
    traces = ("host.txt", "guest.txt")
    assert not re.search(r"Nothing stands out in its[^.]*vCPUs", report_on_one_line(weft, *traces))
    assert "in that window" not in weft.run("vcpus", *traces, status=(0, 1)).out


# KVM


@case("arm64-vcpu-without-id", "vcpu-id-is-apic-id")
def each_guest_cpu_gets_its_thread(weft):
    """Thread 500+N is "CPU N/KVM", and only CPU 0 halts. arm64 has no vcpu_id. On x86 it is the
    APIC id: 0 1 2 4 5 6 for two sockets of three cores."""
    vcpus = weft.json("sync", "host.txt", "guest.txt")["vcpus"]
    assert [row["tid"] for row in vcpus] == list(range(500, 506))


@case("exit-name-unknown")
def exits_count_under_any_name(weft):
    """trace-cmd's kvm plugin spells some AMD exits its own way (EXIT_EXCP_PF, EXIT_IDTR_READ). Four
    exits take 3 us, 30 ms, 5 us and 2 us."""
    rows = weft.json("exits", "host.txt")["rows"]
    assert (total(rows, "count"), total(rows, "total_ns")) == (4, 30_010_000)


@case("exit-with-guest-symbol")
def exits_may_name_a_guest_function(weft):
    """trace-cmd report, given the guest's file too, prints the guest's function after rip."""
    rows = weft.json("exits", "host.txt")["rows"]
    assert (total(rows, "count"), total(rows, "total_ns")) == (3, 25_006_000)


@case("fast-mmio")
def a_doorbell_has_its_address(weft):
    """On Intel a virtio doorbell is traced as kvm_fast_mmio, not as kvm_mmio."""
    rows = weft.json("exits", "--by", "mmio", "trace.txt")["rows"]
    assert any("0xfe003000" in row["key"] for row in rows)


@case("halt-polling")
def polling_in_a_halt_is_idle(weft):
    """A guest runs 20 us in each 200 us, so it is halted for 18 ms of 20. The host polls through
    each halt, so the thread never sleeps."""
    row = weft.json("vcpus", "trace.txt")["rows"][0]
    halted = [value or 0 for key, value in row.items() if re.search("(idle|poll).*_ns$", key)]
    assert sum(halted) >= 17 * MS


@case("kvm-exit-riscv")
def riscv_exits_are_not_denied(weft):
    """RISC-V's kvm_exit has scause. Weft counts the exits, or at least does not deny them."""
    assert "has none" not in weft.run("exits", "trace.txt", status=(0, 1)).err


@case("kvm-exit-text-5.4")
def exits_of_linux_5_4(weft):
    """kvm_exit as Linux 5.4 to 5.9 prints it."""
    assert total(weft.json("exits", "trace.txt")["rows"], "count") == 3


@case("kvm-exit-text-amd-plugin")
def exits_with_the_plugins_names(weft):
    """AMD's exits by the names that trace-cmd report gives them."""
    assert total(weft.json("exits", "trace.txt")["rows"], "count") == 9


@case("kvm-exit-text-arm64-plugin")
def arm64_exits_through_the_plugin(weft):
    """arm64's exits through trace-cmd report, whose plugin expects x86."""
    rows = weft.json("exits", "trace.txt")["rows"]
    assert sorted(row["key"] for row in rows) == ["DABT_LOW", "IRQ", "WFx"]


@case("kvm-exit-text-intel-flags")
def exits_with_flags(weft):
    """Intel's exits with the bus-lock and enclave bits, which the kernel prints in hex."""
    assert total(weft.json("exits", "trace.txt")["rows"], "count") == 6


@case("port-read-time")
def a_port_read_lasts_from_its_exit(weft):
    """A port read that the VMM answers after 40 ms. KVM traces it only when it has the value."""
    rows = weft.json("exits", "--by", "ioport", "trace.txt")["rows"]
    assert max(row["max_ns"] for row in rows) >= 39 * MS


# Interrupts and disks


@case("irq-vectors-text")
def all_vectors_count(weft):
    """Five kinds of x86 vector, as text."""
    assert len(weft.json("irqs", "trace.txt")["rows"]) == 5


@case("irq-work-without-exit")
def an_interrupt_without_an_exit_wakes_nobody_later(weft):
    """perf cannot record irq_work_exit. The thread "server" wakes "client" long after an
    irq_work_entry."""
    assert weft.json("why", "--tid", 300, "trace.txt")["causes"][0]["comm"] == "server"


@case("rt-softirq-preempted")
def a_preempted_softirq_does_not_run(weft):
    """PREEMPT_RT: "control" preempts a softirq of 50 us, runs for 40 ms and wakes "client"."""
    assert weft.json("why", "--tid", 300, "trace.txt")["causes"][0]["comm"] == "control"
    assert all(row["self_ns"] < MS for row in weft.json("irqs", "trace.txt")["rows"])


@case("flushes-on-two-queues")
def flushes_may_overlap(weft):
    """Two flushes of 30 ms each overlap by 1 ms, on two hardware queues of one NVMe disk."""
    rows = weft.json("io", "trace.txt")["rows"]
    assert (total(rows, "count"), total(rows, "total_ns")) == (2, 60 * MS)


@case("zone-append")
def a_zone_append_completes_elsewhere(weft):
    """A zone append is issued at the zone's start, and completes at the sector that was written."""
    assert not weft.json("io", "trace.txt").get("unfinished")


# The scheduler's events


@case("lttng-exit-read-as-sleep")
def a_dead_thread_is_not_blocked(weft):
    """This LTTng records the kernel's raw task states: 4096 is preempted, 1026 idle, and 128 dead.
    unpack runs for 5 ms and exits. The rest of the trace is not its time."""
    causes = weft.json("why", "--tid", 2726, "kernel")["causes"]
    assert total([it for it in causes if it["state"] == "blocked"], "total_ns") == 0


@case("prev-state-4.18")
def states_that_are_one_bit_too_high(weft):
    """In Linux 4.15 to 4.19.7 the idle thread leaves as S, and an idle worker as R+. The worker
    sleeps for 2 s and waits for 10 us."""
    assert max(it or 0 for it in by_tid(weft, "trace.txt", "max_wait_ns").values()) < MS


@case("switch-with-more-fields")
def a_switch_may_have_more_fields(weft):
    """A vendor's kernel adds fields after next_prio. ui is preempted and waits 30 ms."""
    assert by_tid(weft, "trace.txt", "wait_ns")[410] == 30 * MS
    assert "prev_state" in weft.events("-e", "sched_switch", "trace.txt")[1]["fields"]


@case("wakeup-text-without-success")
def a_wakeup_may_lack_success(weft):
    """trace-cmd report with a libtraceevent from before September 2021, on Linux 5.14 or later."""
    assert by_tid(weft, "trace.txt", "wait_ns")[300] == 50 * MS


@case("wakeup-without-success")
def a_wakeup_may_hold_a_complaint(weft):
    """An older trace-cmd beside a kernel from 5.14 on prints a complaint inside each wake-up. ui is
    woken and waits 30 ms."""
    assert by_tid(weft, "report.txt", "wait_ns")[410] == 30 * MS


# Text and logs


@case("dmesg-dates-translated")
def translated_dates_are_read_or_named(weft):
    """dmesg -T prints day and month in the user's language. Two lines, 2 s apart."""
    done = weft.run("print", "dmesg.txt", status=(0, 1))
    if done.returncode:
        assert re.search("LC_|locale|language|month", done.err)
    else:
        first, second = weft.events("dmesg.txt")
        assert second["time_ns"] - first["time_ns"] == 2000 * MS


@case("oops-with-empty-buffer")
def an_oops_is_still_a_kernel_log(weft):
    """A console log whose oops dumps an empty ftrace buffer. Its lines have times."""
    panics = [it for it in weft.events("console.txt") if "panic" in str(it["fields"])]
    assert [it["time_ns"] for it in panics] == [22_991_940_000]


@case("report-of-two-files")
def two_machines_in_one_text_are_kept_apart_or_refused(weft):
    """trace-cmd report -i trace.dat -i trace-vm1.dat: each line starts with its file, and each
    machine has a CPU 0. backup runs 40 ms on the host, and worker 2 ms in the guest."""
    done = weft.run("sched", "both.txt", status=(0, 1))
    if done.returncode:
        assert re.search("files|machines", done.err)
    else:
        ran = by_tid(weft, "both.txt", "run_ns")
        assert (ran[900], ran[301]) == (40 * MS, 2 * MS)


@case("syscall-text-32-bit-errors")
def errors_of_a_32_bit_kernel(weft):
    """A 32-bit kernel prints -ENOENT as 0xfffffffe."""
    assert total(weft.json("syscalls", "trace.txt")["rows"], "errors") == 1


@case("syscall-text-with-strings")
def arguments_may_have_strings(weft):
    """The newest kernels print the string or the bytes after a pointer argument."""
    found = weft.events("--filter", "fd == 1", "trace.txt")
    assert [it["name"] for it in found] == ["sys_enter_write"]


# perf


@case("perf-deferred-callchain")
def a_deferred_call_chain_gets_its_callers(weft):
    """One process, sampled on Linux 7.3 with defer_callchain. The first sample's user callers are
    0x401181, 0x4011a1, 0x4012d7 and libc. 0x300000002 is the cookie that stands for them."""
    first = weft.events("perf.data")[0]
    chain = json.dumps({**first.get("context", {}), **first["fields"]}["callchain"]).lower()
    assert re.search(f"{0x4011A1}|0x4011a1", chain)
    assert not re.search(f"{0x300000002}|0x300000002", chain)


@case("perf-off-cpu")
def off_cpu_totals_are_not_damage(weft):
    """perf record --off-cpu stamps its totals with 0xffffffff00000000 and up."""
    assert "damaged" not in weft.run("info", "perf.data").err


# Zephyr


@case("zephyr-counter-wraps")
def a_scaled_counter_may_wrap(weft):
    """64-bit nanoseconds scaled from a 32-bit cycle counter, which wraps once, between two runs.
    sensor runs ten times 2 ms."""
    assert by_tid(weft, "trace", "run_ns", status=(0, 3))[SENSOR] == 20 * MS


@case("zephyr-cpu-in-payload")
def the_cpu_may_be_a_field(weft):
    """Two CPUs in one stream; each switch has cpu_id among its fields. sensor runs 15 ms on CPU 0,
    and logger 29 ms on CPU 1."""
    ran = by_tid(weft, "trace", "run_ns")
    assert (ran[SENSOR], ran[LOGGER]) == (15 * MS, 29 * MS)


@case("zephyr-ram-dump")
def zeros_after_the_events_are_not_damage(weft):
    """The RAM back end's buffer, dumped whole with a debugger: every event, and then zeros."""
    assert "missing" not in weft.run("report", "trace").out


@case("zephyr-serial-capture")
def reading_goes_on_after_a_banner(weft):
    """A capture from a serial line starts with the boot banner. The stream has no packets. sensor
    runs twenty times 2 ms."""
    assert by_tid(weft, "trace", "run_ns", status=(0, 3))[SENSOR] == 40 * MS
