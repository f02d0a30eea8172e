"""Small trace.dat and perf.data files with a real kernel's formats, and made-up events."""

import functools
import json
import random
import re
import subprocess

import perf_file
from tracedat_file import TraceDat

FAMILIES = [
    "sched_switch sched_waking sched_wakeup sched_migrate_task",
    "sched_switch sched_process_fork sched_process_exec task_newtask task_rename",
    "sched_switch sys_enter sys_exit sys_enter_read sys_exit_read",
    "irq_handler_entry irq_handler_exit softirq_raise softirq_entry softirq_exit",
    "block_rq_insert block_rq_issue block_rq_requeue block_rq_complete",
    "sched_switch sched_waking kvm_entry kvm_exit kvm_pio kvm_mmio",
    "function funcgraph_entry funcgraph_exit print user_stack",
]
EVENT_COUNT = 30
EDGES = [-(2**63), -(2**31), -1, 2**31 - 1, 2**63 - 1]


@functools.cache
def all_formats(lab):
    command = ["trace-cmd", "dump", "--ftrace-events", "--events", lab / "kvm-exits/trace.dat"]
    text = subprocess.run(command, capture_output=True, check=True).stdout
    found = re.finditer(rb"^name: (\w+)\n.*?^print fmt: .*?\n", text, re.MULTILINE | re.DOTALL)
    return {match[1].decode(): match[0] for match in found}


def number_of(text):
    return int(re.search(rb"ID: (\d+)", text)[1])


def payload(text, chance):
    """Values are few, so that one event often speaks of the thread or request of another."""
    pattern = rb"field:(.*?);\toffset:(\d+);\tsize:(\d+)"
    fields = [(name, int(offset), int(size)) for name, offset, size in re.findall(pattern, text)]
    end = max(offset + size for _, offset, size in fields)
    data = bytearray(end) + b"WS\0"
    for name, offset, size in fields:
        if b"common_type" in name:
            value = number_of(text)
        elif b"__data_loc" in name:
            value = 3 << 16 | end
        else:
            value = ord("a") if b"char " in name and size > 1 else chance.randrange(3)
        data[offset : offset + size] = value.to_bytes(size, "little") if size else b""
    return bytes(data)


def families(lab):
    """The formats of each, and its events as (index of the format, bytes)."""
    chance = random.Random(1)
    for names in FAMILIES:
        formats = [all_formats(lab)[name] for name in names.split()]
        kinds = chance.choices(range(len(formats)), k=EVENT_COUNT)
        yield formats, [(kind, payload(formats[kind], chance)) for kind in kinds]


def logs_of_extremes(lab):
    """The same events as JSON Lines, where times and values can be as far apart as can be."""
    chance = random.Random(1)
    for formats, events in [*families(lab)] * 3:
        moments = [*EDGES, -(2**62), 0, 2**62]
        times = sorted(min(max(chance.choice(moments), 2 - 2**63), 2**63 - 2) for _ in events)
        rows = []
        for time, (kind, _) in zip(times, events, strict=True):
            text = formats[kind].decode()
            row = {"time_ns": time, "event": text.split()[1], "cpu": 0, "tid": chance.randrange(3)}
            for name in re.findall(r"(\w+);\toffset", text)[4:]:
                row[name] = chance.choice(EDGES if chance.random() < 0.1 else [1, 1, 2, 0])
            rows.append(json.dumps(row) + "\n")
        yield "".join(rows).encode()


def trace_dat_files(lab):
    for formats, events in families(lab):
        file = TraceDat()
        file.formats = formats
        file.kallsyms = "0000000000000001 T first\n0000000000000002 t second\t[module]\n"
        records = [file.record(number_of(formats[kind]), data[8:], 1000) for kind, data in events]
        file.cpus = [[file.page(10**9, *records[:20])], [file.page(10**9, *records[20:], lost=2)]]
        yield file.version_6()


def perf_files(lab):
    for number, (formats, events) in enumerate(families(lab)):
        raw = perf_file.USUAL | perf_file.RAW
        file = perf_file.PerfFile(*(perf_file.Attribute(raw, 2, number_of(it)) for it in formats))
        file.features[perf_file.TRACING_DATA] = (
            b"\x17\x08Dtracing0.6\0"
            + file.pack("BBI12sQ13sQ", 0, 8, 4096, b"header_page", 0, b"header_event", 0)
            + file.pack("II5sI", 0, 1, b"test", len(formats))
            + b"".join(file.words(len(text)) + text for text in formats)
            + file.pack("IIQ", 0, 0, 0)
        )
        for time, (kind, data) in enumerate(events):
            padded = data + bytes((4 - len(data)) % 8)
            tail = file.pack("I", len(padded)) + padded
            file.sample(1000 * time, cpu=time // 5 % 2, tid=data[4], event=kind + 1, tail=tail)
        yield file.as_pipe() if number % 2 else file.as_file()
