#!/usr/bin/env python3
"""The cost of weft record beside that of perf record, with the same events and rings.

bench/record.py [ROUND_TRIPS]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
WEFT = str(TOP / "build/weft")
ROUNDS = 5
EVENTS = "sched:sched_switch,sched:sched_waking,raw_syscalls:sys_enter,raw_syscalls:sys_exit"
RING = "4M"
# Weft needs the switch records. perf is spared its search for build ids and BPF programs.
PERF = "perf record -q -k mono --switch-events --no-buildid --no-buildid-cache --no-bpf-event"
OURS = f"./weft record --buffer-size {RING} -e {EVENTS}"
RECORDERS = {
    "nothing": "",
    "perf record": f"{PERF} -o out -m {RING} -e {EVENTS} --",
    "weft record": f"{OURS} -o out --",
    "weft record --flight": f"{OURS} -o blips --flight 64M --",
    "  with a condition": f"{OURS} -o blips --flight 64M --snapshot-when syscalls>10s --",
}


@dataclass(frozen=True)
class Cost:
    wall: float  # Of the workload, in seconds.
    cpu: float
    recorder_cpu: float
    lost: int | None


def measure(recorder: str, trips: int, scratch: Path) -> Cost:
    out = scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.unlink(missing_ok=True)
    timed = f"TIMEFORMAT='%R %U %S'; {{ time ./workload pingpong {trips}; }} 2>times"
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(
            [*recorder.split(), "bash", "-c", timed],
            cwd=scratch,
            stderr=errors,
            env={**os.environ, "LC_ALL": "C", "WEFT_RUNTIME_DIR": str(scratch)},
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            errors.seek(0)
            print(f"Recording is not measured: {errors.read().decode(errors='replace')}")
            sys.exit(0)
    wall, user, system = map(float, (scratch / "times").read_text().split())
    lost = None
    if out.exists():
        info = subprocess.run([WEFT, "info", "--json", out], capture_output=True, check=True)
        lost = json.loads(info.stdout)["lost"]
    return Cost(wall, user + system, usage.ru_utime + usage.ru_stime - user - system, lost)


def main() -> None:
    trips = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    costs: dict[str, list[Cost]] = {name: [] for name in RECORDERS}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "weft").symlink_to(WEFT)
        subprocess.run(
            ["cc", "-O2", "-o", scratch / "workload", TOP / "bench/workload.c"], check=True
        )
        for _ in range(ROUNDS):
            for name, recorder in RECORDERS.items():
                costs[name].append(measure(recorder, trips, scratch))
    print(f"\n{trips} round trips; seconds, as medians of {ROUNDS}")
    print(
        f"{'recorded by':22} {'workload':>8} {'its CPU':>8} {'recorder CPU':>13} {'most lost':>10}"
    )
    for name, runs in costs.items():
        wall = statistics.median(run.wall for run in runs)
        cpu = statistics.median(run.cpu for run in runs)
        recorder_cpu = statistics.median(run.recorder_cpu for run in runs)
        lost = max((run.lost for run in runs if run.lost is not None), default="-")
        print(f"{name:22} {wall:8.3f} {cpu:8.3f} {recorder_cpu:13.3f} {lost:>10}")


if __name__ == "__main__":
    main()
