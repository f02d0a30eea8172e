"""xentrace files: real ones beside xenalyze, and small ones built here."""

import random
import re
import struct
import subprocess
from collections import Counter

import pytest

RECORDINGS = ["all-classes", "all-classes-4.20", "credit1-cap", "credit2-weights", "lost-records"]
WAKE, VMX_EXIT, SVM_EXIT, CPUID, LOST = 0x28004, 0x81102, 0x81103, 0x8200E, 0x1F001
ONE_CYCLE_A_NS = ("--hz", "1G")


def record(event, tsc, *words):
    header = struct.pack("<I", event | len(words) << 28 | (tsc is not None) << 31)
    stamp = b"" if tsc is None else struct.pack("<Q", tsc)
    return header + stamp + struct.pack(f"<{len(words)}I", *words)


def window(cpu, *records):
    body = b"".join(records)
    return record(0x1F003, None, cpu, len(body)) + body


def wakes(cpu, times):
    return window(cpu, *(record(WAKE, time, 1, cpu) for time in times))


@pytest.fixture
def build(tmp_path):
    def write(*windows):
        path = tmp_path / "trace.xen"
        path.write_bytes(b"".join(windows))
        return path

    return write


@pytest.fixture
def read(weft, build):
    def events(*windows, options=(), **how):
        return weft.events(build(*windows), *ONE_CYCLE_A_NS, *options, **how)

    return events


def unpack(lab, name, tmp_path):
    path = tmp_path / "trace.xen"
    subprocess.run(["zstd", "-qdo", path, lab / "xen" / name / "trace.xen.zst"], check=True)
    return path


def tsc_rate(lab, name):
    info = (lab / "xen" / name / "xl-info.txt").read_text()
    return float(re.search(r"cpu_mhz\s*: (\S+)", info)[1]) * 1e6


def vcpu(name):
    return name.replace("[IDLE]", "32767")


def halves(*values):
    return " ".join(f"{value & 0xFFFFFFFF:x} {value >> 32:x}" for value in values)


def micros(ns):
    return f"{ns // 1000}.{ns % 1000}us"


STATES = ["running", "runnable", "blocked", "offline"]

# For each event: a pattern for xenalyze's lines, and the same text made from our fields.
AS_XENALYZE = {
    "sched:runstate_change": (
        r"runstate_change (d\d+v\d+ \w+->\w+)",
        lambda f: f"{vcpu(f['vcpu'])} {STATES[f['old_state']]}->{STATES[f['new_state']]}",
    ),
    "sched:wake": (r"vcpu_wake (\S+)", lambda f: vcpu(f["vcpu"])),
    "sched:block": (r"vcpu_block (\S+)", lambda f: vcpu(f["vcpu"])),
    "sched:switch": (
        r"sched_switch prev (\w+ next \w+)",
        lambda f: f"{vcpu(f['prev'])} next {vcpu(f['next'])}",
    ),
    "sched:switch_infprev": (
        r"sched_switch prev (\w+, run for \S+)",
        lambda f: f"{vcpu(f['vcpu'])}, run for {micros(f['runtime_ns'])}",
    ),
    "dom0:domain_add": (r"creating domain d(\d+)", lambda f: str(f["domain"]).lstrip("d")),
    "credit:stolen_vcpu": (
        r"csched:stolen_vcpu (.*)",
        lambda f: f"{vcpu(f['vcpu'])} from cpu {f['from_pcpu']}",
    ),
    "credit:account_start": (
        r"csched:acct_start (.*)",
        lambda f: f"{vcpu(f['vcpu'])}, active_vcpus {f['active_vcpus']}",
    ),
    "credit:picked_cpu": (r"csched:pick_cpu (.*)", lambda f: f"{f['pcpu']} for {vcpu(f['vcpu'])}"),
    "credit2:credit_burn": (
        r"burn_credits (\w+, credit = \S+ delta = \S+)",
        lambda f: f"{vcpu(f['vcpu'])}, credit = {f['credit']}, delta = {f['delta_ns']}",
    ),
    "credit2:credit_reset": (
        r"reset_credits (\w+, credit_start = \S+ credit_end = -?\d+)",
        lambda f: (
            f"{vcpu(f['vcpu'])}, credit_start = {f['credit_start']}, credit_end = {f['credit_end']}"
        ),
    ),
    "credit2:tickle_check": (
        r"tickle_check (.*)",
        lambda f: f"{vcpu(f['vcpu'])}, credit = {f['credit']}, score = {f['score']}",
    ),
    "credit2:tickle_new": (
        r"runq_tickle_new (.*)",
        lambda f: f"{vcpu(f['vcpu'])}, processor = {f['pcpu']}, credit = {f['credit']}",
    ),
    "credit2:update_runq_load": (
        r"update_rq_load rq# (\d+), load = (\d+), .*?\((\d+)\).*?\((\d+)\)",
        lambda f: tuple(str(f[key]) for key in ("runq", "load", "avgload", "balance_avgload")),
    ),
    "credit2:update_vcpu_load": (
        r"update_vcpu_load (\w+), .*?\((\d+)\)",
        lambda f: (vcpu(f["vcpu"]), str(f["avgload"])),
    ),
    "pv:hypercall": (r"\d hypercall +(\w+) \(", lambda f: f"{f['op']:x}"),
    "pv:hypercall_subcall": (r"\d  hypercall +(\w+) \(", lambda f: f"{f['op']:x}"),
    "pv:page_fault": (
        r"page_fault\[ (.*) \]",
        lambda f: f"{halves(f['rip'], f['address'])} {f['error_code']:x}",
    ),
    "pv:emulate_privop": (r"emulate privop\[ (.*) \]", lambda f: halves(f["rip"])),
    "pv:ptwr_emulation": (
        r"ptwr l1e (.*)",
        lambda f: f"{f['pte']:x} eip {f['rip']:x} addr {f['address']:x}",
    ),
    "hvm:vmexit": (r"vmexit exit_reason .* eip (\w+)", lambda f: f"{f['rip']:x}"),
    "hvm:msr_write": (r"msr_write addr (.*)", lambda f: f"{f['msr']:x} val {f['value']:x}"),
    "hvm:vmmcall": (r"vmcall +(\w+) \(", lambda f: f"{f['op']:x}"),
    "hvm:inj_virq": (r"inj_virq vec (\d+)", lambda f: str(f["vector"])),
    "hvm:cpuid": (r"cpuid \[ (.*) \]", lambda f: " ".join(f"{word:x}" for word in f.values())),
}


@pytest.mark.parametrize(
    ("name", "options", "kinds"), [("all-classes", ["--svm-mode"], 21), ("credit1-cap", [], 9)]
)
def test_payloads_match_xenalyze(weft, lab, peer, tmp_path, name, options, kinds):
    trace = unpack(lab, name, tmp_path)
    if "--svm-mode" not in peer("xenalyze", "--help") and options:
        trace.unlink()
        trace, options = unpack(lab, "all-classes-4.20", tmp_path), []
    dump = peer("xenalyze", "--dump-all", *options, trace)
    ours = {event: Counter() for event in AS_XENALYZE}
    for event in weft.events(trace, *(part for it in ours for part in ("-e", it))):
        ours[event["name"]][AS_XENALYZE[event["name"]][1](event["fields"])] += 1
    for event, (pattern, _) in AS_XENALYZE.items():
        assert ours[event] == Counter(re.findall(pattern, dump)), event
    assert sum(map(bool, ours.values())) >= kinds


@pytest.mark.parametrize("name", RECORDINGS)
def test_recordings_are_all_known_and_imply_their_rate(weft, lab, name):
    trace = lab / "xen" / name / "trace.xen.zst"
    assert not weft.events(trace, "-e", "xen:unknown")
    implied, cycles = weft.json("info", trace), weft.json("info", trace, *ONE_CYCLE_A_NS)
    hz = cycles["last_ns"] / implied["last_ns"] * 1e9
    assert hz == pytest.approx(tsc_rate(lab, name), rel=0.0003)


@pytest.mark.parametrize("name", ["all-classes", "all-classes-4.20"])
def test_planted_cpuids(weft, lab, name):
    trace = lab / "xen" / name / "trace.xen.zst"
    leaves = [event["fields"]["leaf"] for event in weft.events(trace, "-e", "hvm:cpuid")]
    assert [leaf - 0x5A5A0000 for leaf in leaves if leaf >> 16 == 0x5A5A] == list(range(1000))
    assert sum("cpuid" in line for line in weft.lines("print", trace, "-e", "hvm:vmexit")) >= 1000


def test_lost_records_are_counted(weft, lab):
    info = weft.json("info", lab / "xen/lost-records/trace.xen.zst")
    assert (info["events"], info["lost"]) == (19896 - 59 - 85, 10307)


def test_loss_stands_at_the_start_of_its_gap(read):
    lost = record(LOST, 900, 7, 1 | 2 << 16, 300, 0)
    events = read(wakes(0, [100]), wakes(1, [500]), window(0, lost), options=["--internal"])
    story = [(it["time_ns"], it["name"]) for it in events if it["name"] != "xen:cpu_change"]
    assert story == [
        (100, "sched:wake"),
        (300, "weft:lost"),
        (500, "sched:wake"),
        (900, "xen:lost_records"),
    ]
    assert (events[-1]["fields"]["count"], events[-1]["fields"]["vcpu"]) == (7, "d1v2")


def test_names_for_people(weft, build):
    trace = build(
        window(
            0,
            record(0x21001 | 1 << 8 | 2 << 4, 10, 0x7FFF << 16 | 3),
            record(0x20100D, 20, 24 | 1 << 20 | 1 << 22, 8, 5),
            record(SVM_EXIT, 30, 0x7B, 0x1000, 0),
        )
    )
    runstate, hypercall, vmexit = weft.lines("print", trace, *ONE_CYCLE_A_NS)
    assert re.search(r"d\[IDLE\]v3.*runnable.*blocked", runstate)
    assert re.search(r"vcpu_op.*set_singleshot_timer.*vcpu_id\W+5", hypercall)
    assert re.search(r"exit_reason\W+io\b", vmexit)


@pytest.mark.parametrize(
    ("event", "telltale", "name"),
    [(VMX_EXIT, 1, "EPT_VIOLATION"), (VMX_EXIT, 0x60, "write_dr0"), (SVM_EXIT, 1, "dr0")],
)
def test_vendor_is_told_by_reasons_on_any_cpu(weft, build, event, telltale, name):
    trace = build(
        window(0, record(event, 10, 48, 0, 0)), window(1, record(event, 20, telltale, 0, 0))
    )
    assert re.search(name, weft.lines("print", trace, *ONE_CYCLE_A_NS)[0])


@pytest.mark.parametrize(
    ("event", "words", "name", "fields"),
    [
        (0x82216, [0x3F8, 65], "hvm:ioport_write", {"port": 0x3F8, "data": 65}),
        (0x82016, [0x1F0], "hvm:ioport_read", {"port": 0x1F0}),
        (0x82317, [8, 1, 5, 0], "hvm:iomem_write", {"gpa": 1 << 32 | 8, "data": 5}),
        (0x81503, [0x72, 4, 0], "hvm:vmexit", {"exit_reason": 0x72, "rip": 4, "nested": 1}),
        (0x10F005, [9, 0, 3, 9], "mem:decrease_reservation", {"gfn": 9, "domain": 3, "order": 9}),
        (
            0x10F005,
            [9, 0, 3 | 9 << 16, 0xFFFF8300],
            "mem:decrease_reservation",
            {"gfn": 9, "domain": 3, "order": 9},
        ),
        (
            0x201003,
            [0x1234, 13 | 1 << 15 | 0x18 << 16],
            "pv:trap",
            {"rip": 0x1234, "vector": 13, "has_error_code": 1, "error_code": 0x18},
        ),
        (
            0x40F106,
            [7, 1, 0x4000, 2],
            "shadow:fixup",
            {"gl1e": 1 << 32 | 7, "address": 0x4000, "flags": 2},
        ),
        (
            0x22806,
            [3 | 1 << 16 | 1 << 28],
            "rtds:schedule",
            {"pcpu": 3, "tasklet": 1, "tickled": 0, "idle": 1},
        ),
        (0x22A05, [2 << 16, 0xFFFFFFFF], "null:schedule", {"tasklet": 0, "pcpu": 2}),
        (
            0x20100D,
            [34 | 2 << 20, 1, 2],
            "pv:hypercall",
            {"op": 34, "present": 2, "arguments": [1, 2]},
        ),
        (0x800F123, [1, 2, 3], "xen:unknown", {"id": 0x800F123, "words": [1, 2, 3]}),
        (WAKE, [1], "xen:unknown", {"id": WAKE, "words": [1]}),
    ],
)
def test_layouts(read, event, words, name, fields):
    events = read(window(0, record(event, 5, *words), record(event, None, *words)))
    assert [(it["time_ns"], it["name"], it["fields"]) for it in events] == [(5, name, fields)] * 2


def test_a_record_without_a_tsc_follows_its_own_cpu(read):
    cpuid = record(CPUID, None, *range(6))
    events = read(wakes(0, [10]), wakes(7, [20]), window(0, cpuid))
    assert [(it["time_ns"], it["cpu"]) for it in events] == [(10, 0), (10, 0), (20, 7)]


def test_rate_from_the_environment(weft, build):
    trace = build(wakes(0, [1000, 3000]))
    assert weft.json("info", trace, env={"XEN_CPUHZ": "2G"})["last_ns"] == 1500
    assert weft.json("info", trace, "--hz", "500M", env={"XEN_CPUHZ": "2G"})["last_ns"] == 6000
    assert "XEN_CPUHZ" in weft.run("info", trace, env={"XEN_CPUHZ": "fast"}, status=2).err
    assert weft.json("info", trace)["last_ns"] == 3000 / 2.4


def test_a_window_of_time_is_a_slice_of_the_whole(weft, build):
    chance, time, windows = random.Random(1), 0, []
    for _ in range(150):
        records = []
        for _ in range(chance.choice([1, 5, 300])):
            time += chance.randrange(3)
            stamped = chance.random() < 0.7
            records.append(record(WAKE, time, 1, 0) if stamped else record(CPUID, None, *range(6)))
        windows.append(window(chance.randrange(2), *records))
    trace = build(*windows)

    def story(*options):
        events = weft.events(trace, *ONE_CYCLE_A_NS, *options)
        return [(it["time_ns"], it["cpu"], it["name"]) for it in events]

    whole = story()
    for begin in chance.sample(range(time), 4):
        assert story("--begin", f"0.{begin:09}") == [it for it in whole if it[0] >= begin]


SOUND = [wakes(cpu, range(start, start + 30, 10)) for start in (100, 200, 300) for cpu in (0, 1)]
WINDOW_SIZE, RECORD_SIZE = len(SOUND[0]), 20


def spoil(offset, data):
    whole = b"".join(SOUND)
    return whole[:offset] + data + whole[offset + len(data) :]


@pytest.mark.parametrize(
    ("data", "saved", "offset"),
    [
        (b"".join(SOUND)[:-3], 17, 6 * WINDOW_SIZE - 3),
        (b"".join(SOUND) + bytes(100), 17, 6 * WINDOW_SIZE - RECORD_SIZE),
        (spoil(2 * WINDOW_SIZE, b"junk"), 15, 2 * WINDOW_SIZE),
        (spoil(2 * WINDOW_SIZE + 8, struct.pack("<I", 1 << 30)), 18, 3 * WINDOW_SIZE),
        (spoil(12 + RECORD_SIZE, bytes(4)), 17, 12 + RECORD_SIZE),
        (spoil(12 + RECORD_SIZE + 10, b"\x55"), 17, 12 + RECORD_SIZE),
        (b"".join(SOUND)[5:], 15, 0),
        (b"".join(SOUND[:2]) + b"odd" + b"".join(SOUND[2:]), 18, 2 * WINDOW_SIZE),
    ],
    ids=["cut", "tail", "magic", "size", "header", "tsc", "start", "inserted"],
)
def test_damage(weft, build, data, saved, offset):
    done = weft.run("print", build(data), *ONE_CYCLE_A_NS, status=3)
    assert done.out.count("sched:wake") == saved
    assert f"trace.xen: offset {offset}:" in done.err


def test_scrambled_files_end_cleanly(weft, build):
    chance = random.Random(2)
    for _ in range(40):
        data = bytearray(b"".join(SOUND))
        for _ in range(5):
            data[chance.randrange(len(data))] = chance.randrange(256)
        done = weft.run("print", build(data), *ONE_CYCLE_A_NS, status=(0, 1, 3))
        assert done.returncode == 0 or "trace.xen" in done.err


def test_a_very_large_machine(weft, build):
    cpus, rounds = 4096, 20
    one = struct.Struct("<4IQ2I")
    heading, wake = 0x2001F003, 1 << 31 | 2 << 28 | WAKE
    places = ((time, cpu) for time in range(rounds) for cpu in range(cpus))
    trace = build(*(one.pack(heading, cpu, 20, wake, time, 1, 0) for time, cpu in places))
    info = weft.json("info", trace, *ONE_CYCLE_A_NS)
    assert (info["events"], info["last_ns"]) == (cpus * rounds, rounds - 1)


def test_two_spoiled_records_in_a_row_do_not_move_the_clock(read):
    spoiled = record(0x7654321, 1 << 60, 1), record(0x7654322, 1 << 61, 1)
    records = [record(WAKE, 100, 1, 0), *spoiled, record(WAKE, 200, 1, 0)]
    assert [event["time_ns"] for event in read(window(0, *records), status=3)] == [100, 200]


def test_a_log_on_xens_machine_keeps_its_threads(weft, build, tmp_path):
    trace, log = build(wakes(0, [100, 300])), tmp_path / "log.csv"
    log.write_text("time_ns,event,tid,comm\n200,note,7,\x1b[2J\n")
    joined = ["--machine-of", f"{trace}=box", "--machine-of", f"{log}=box", "--offset", f"{log}=0"]
    line = weft.lines("print", trace, log, *ONE_CYCLE_A_NS, *joined)[1]
    assert 'note: { comm = "\\e[2J", tid = 7 }' in line and "\x1b" not in line
