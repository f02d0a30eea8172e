#!/usr/bin/env python3
"""seeds.py OUT: the fuzzers' seeds, from the small traces that the readers' tests make and use."""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
LARGEST = 48 * 1024
MOST_FOR_A_TARGET = 150
TESTS = ("ctf", "ftrace", "gdb", "log", "merge", "perf", "tracedat", "xen")
FILTERS = [
    'name == "sched_switch" && next_comm ~ "c*"\n1,7-9\n+2us\n',
    "!(prev_state == S || cpu > 0) and value >= 5\n7\n1.02\nhop sched_switch tid=from next_tid=to",
    "load < 1.5 || args & 0x4 || vm == d1 || source ~ 'tr*' || fields.pid != 8\n8\n12:30:01",
]


def pack(path):
    """A file as it is, or a folder in the form that harness.h gives."""
    if path.is_file():
        return path.read_bytes() if path.stat().st_size <= LARGEST else b""
    files = sorted(file for file in path.rglob("*") if file.is_file())
    if sum(file.stat().st_size for file in files) > LARGEST:
        return b""
    return b"".join(f"\n@@ {f.relative_to(path)}\n".encode() + f.read_bytes() for f in files)


def target_of(path, data):
    if path.is_dir():
        return "merged" if (path / "weft").is_dir() else "ctf2" if b"\x1e{" in data else "ctf"
    command = [TOP / "build/weft", "info", "--json", path]
    output = subprocess.run(command, capture_output=True, check=False).stdout
    name = json.loads(output)["sources"][0]["format"] if output else None
    known = {"perf": "perf", "trace.dat": "tracedat", "xen": "xen", "gdb": "gdb"}
    return name and known.get(name, "ftrace" if name.startswith("ftrace") else "log")


def traces(folder):
    for path in sorted(folder.iterdir()):
        if path.is_symlink():
            continue
        if path.is_file() or (path / "metadata").is_file():
            yield path
        elif path.is_dir():
            yield from traces(path)


def main():
    seeds = {"filter": {text.encode() for text in FILTERS}}
    with tempfile.TemporaryDirectory() as scratch:
        tests = [file for name in TESTS for file in TOP.glob(f"tests/cli/test_{name}*.py")]
        command = ["pytest-3", "-q", "-p", "no:cacheprovider", f"--basetemp={scratch}/t", *tests]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        for path in [*traces(TOP / "build/recordings/formats"), *traces(Path(scratch))]:
            if (data := pack(path)) and (target := target_of(path, data)):
                seeds.setdefault(target, set()).add(data)
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True)
        named = sorted((hashlib.sha1(data).hexdigest(), data) for data in inputs)
        for name, data in named[:MOST_FOR_A_TARGET]:
            (folder / name).write_bytes(data)


if __name__ == "__main__":
    main()
