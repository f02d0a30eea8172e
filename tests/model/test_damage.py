"""Whatever a damaged or cut recording still claims, the whole one claims too."""

import bisect
import collections
import random
import shutil
import subprocess

import pytest

QUERIES = {
    "states": "SELECT coalesce(vm, '') || ' ' || coalesce(vcpu, '') || ' ' || coalesce(tid, '')"
    " AS who, state AS what, begin_ns, end_ns FROM states",
    "syscalls": "SELECT tid AS who, name AS what, begin_ns, end_ns FROM syscalls",
}


def claims(weft, path, options, status):
    """For each thread and state, the intervals in order. Those that touch are joined."""
    found = collections.defaultdict(list)
    for table, query in QUERIES.items():
        rows = weft.json("sql", query, *options, path, status=status)["rows"]
        for row in sorted(rows, key=lambda row: row["begin_ns"]):
            intervals = found[table, row["who"], row["what"]]
            if intervals and intervals[-1][1] == row["begin_ns"]:
                intervals[-1][1] = row["end_ns"]
            elif row["end_ns"] > row["begin_ns"]:
                intervals.append([row["begin_ns"], row["end_ns"]])
    return found


def invented(whole, damaged):
    """Where the whole recording contradicts itself, as at its end, it disproves nothing."""
    for (table, who, what), intervals in damaged.items():
        allowed = sorted(whole[table, who, what] + whole[table, who, "unknown"])
        begins = [begin for begin, _ in allowed]
        for begin, end in intervals if what != "unknown" else []:
            index = bisect.bisect_right(begins, begin)
            if not index or allowed[index - 1][1] < end:
                yield who, what, begin, end


def count(found):
    return sum(len(intervals) for key, intervals in found.items() if "unknown" not in key)


def zero(data, chance):
    size = chance.choice([600, 5000, len(data) // 6])
    at = chance.randrange(len(data) // 20, len(data) * 19 // 20 - size)
    return data[:at] + bytes(size) + data[at + size :]


def cut(data, chance):
    return data[: chance.randrange(len(data) // 10, len(data) * 9 // 10)]


@pytest.mark.parametrize("spoil", [zero, cut])
@pytest.mark.parametrize(
    "name", ["sched/perf.data", "sched/lttng/kernel", "xen/credit2-weights/trace.xen.zst"]
)
def test_damage_invents_no_interval(weft, lab, tmp_path, name, spoil):
    source, copy = lab / name, tmp_path / "copy"
    options = []
    if name.endswith(".zst"):
        source, options = tmp_path / "whole", ["--hz", "1G"]
        subprocess.run(["zstd", "-dqo", source, lab / name], check=True)
    whole = claims(weft, source, options, 0)
    if name.endswith(".data"):
        options = ["--event-formats", source]
    kept = 0
    for seed in range(8):
        chance = random.Random(seed)
        original, target = source, copy
        if source.is_dir():
            shutil.copytree(source, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
            original = chance.choice(sorted(source.glob("kernel_*")))
            target = copy / original.name
        target.write_bytes(spoil(original.read_bytes(), chance))
        damaged = claims(weft, copy, options, 3)
        assert not list(invented(whole, damaged))[:5], seed
        kept += count(damaged) / count(whole) / 8
    assert kept > (0.5 if spoil is zero else 0.1)
