#!/usr/bin/env python3
"""The cost of a trace under --each, and what Spark adds to it.

bench/fleet.py [TRACES [LARGE_TRACE]]

The traces are links to three small recordings of KVM hosts, so that fixed costs show. LARGE_TRACE,
such as exits.perf.data of bench/make-inputs, gives the cost of a megabyte.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
WEFT = str(TOP / "build/weft")
SPARK = TOP / "build/spark"
RECORDINGS = ["kvm-exits/perf.data", "kvm-exits/lttng", "host-guest/mono/host.perf.data"]
EXITS = ["exits", "--threshold", "20ms", "--json"]
CORES = len(os.sched_getaffinity(0))
FEW = 6


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    rows: object


def measure(*command: str | Path) -> Cost:
    environment = {
        **os.environ,
        "PATH": f"{SPARK}/bin:{os.environ['PATH']}",
        "JAVA_HOME": f"{SPARK}/lib/jvm",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "LC_NUMERIC": "C",
    }
    # perf also counts the processes that nobody waits for, such as Spark's.
    counted = ["perf", "stat", "-x,", "-e", "task-clock", "--", *command]
    start = time.monotonic()
    done = subprocess.run(counted, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    milliseconds = float(done.stderr.splitlines()[-1].partition(",")[0])
    return Cost(time.monotonic() - start, milliseconds / 1000, json.loads(done.stdout)["rows"])


def show(title: str, cost: Cost) -> None:
    print(f"| {title} | {cost.wall:.2f} | {cost.cpu:.2f} |", flush=True)


def megabytes(trace: Path) -> float:
    return sum(it.stat().st_size for it in [trace, *trace.rglob("*")] if it.is_file()) / 1e6


def link_fleet(folder: Path, sources: list[Path], count: int) -> Path:
    for index in range(count):
        source = sources[index % len(sources)]
        link = folder / f"host{index // 10}/{index}{source.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)
    return folder


def measure_spark(many: Path, few: Path, count: int, each: Cost) -> None:
    def run(traces: Path) -> Cost:
        options = ["--master", f"local[{CORES}]", "--weft", WEFT, "--no-findings"]
        return measure(SPARK / "bin/weft-fleet", *EXITS, *options, "-o", f"{traces}.out", traces)

    show(f"weft-fleet, {FEW} traces", fixed := run(few))
    show("weft-fleet --no-findings", whole := run(many))
    show("The same again, with all done", again := run(many))
    if not each.rows == whole.rows == again.rows:
        sys.exit("The totals of weft-fleet differ from those of --each.")
    added = (whole.cpu - fixed.cpu) / (count - FEW) - each.cpu / count
    print(f"\nSpark adds {added * 1000:.0f} ms of CPU to each trace.")


def measure_large(large: Path) -> None:
    for options in (["--each"], ["--each", "--findings"]):
        title = f"{' '.join(options)}, one trace of {megabytes(large):.0f} MB"
        show(title, measure(WEFT, *EXITS, *options, large))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for archive in {path.partition("/")[0] for path in RECORDINGS}:
            packed = TOP / f"tests/data/{archive}.tar.zst"
            subprocess.run(["tar", "-C", folder, "-xf", packed], check=True)
        sources = [folder / path for path in RECORDINGS]
        many = link_fleet(folder / "many", sources, count)
        size = sum(map(megabytes, sources)) / len(sources)
        load = os.getloadavg()[0]
        print(f"{count} traces of {size:.1f} MB, {CORES} cores, load average {load:.1f}\n")
        print("| Run | Seconds | Of CPU |\n|---|---|---|")
        show("--each", each := measure(WEFT, *EXITS, "--each", many))
        show("--each --findings", measure(WEFT, *EXITS, "--each", "--findings", many))
        if len(sys.argv) > 2:
            measure_large(Path(sys.argv[2]))
        if (SPARK / "bin/weft-fleet").exists():
            measure_spark(many, link_fleet(folder / "few", sources, FEW), count, each)
        else:
            print("\nSpark is not measured; scripts/need-spark installs it.")


if __name__ == "__main__":
    main()
