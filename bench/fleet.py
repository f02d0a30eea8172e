#!/usr/bin/env python3
"""The cost of a trace under --each, and what Spark adds to it.

bench/fleet.py [TRACES [LARGE_TRACE]]

The traces are links to three small recordings of KVM hosts, so that fixed costs show. LARGE_TRACE,
such as exits.perf.data of bench/make-inputs, gives the cost of a megabyte.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
WEFT = str(TOP / "build/weft")
SPARK = TOP / "build/spark"
RECORDINGS = ["kvm-exits/perf.data", "kvm-exits/trace.dat", "two-vcpus/host.dat"]
EXITS = ["exits", "--threshold", "20ms", "--json"]
CORES = len(os.sched_getaffinity(0))
FEW = 6


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # Only of processes that were waited for, which Spark's JVM is not.
    rows: object


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command: str | Path) -> Cost:
    environment = {
        **os.environ,
        "PATH": f"{SPARK}/bin:{os.environ['PATH']}",
        "JAVA_HOME": f"{SPARK}/lib/jvm",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    wall, cpu = time.monotonic(), children_cpu()
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace"))
    return Cost(time.monotonic() - wall, children_cpu() - cpu, json.loads(done.stdout)["rows"])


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

    fixed, whole, again = run(few), run(many), run(many)
    if not each.rows == whole.rows == again.rows:
        sys.exit("The totals of weft-fleet differ from those of --each.")
    added = (whole.wall - fixed.wall - each.wall) * CORES / (count - FEW)
    print(f"| weft-fleet, {FEW} traces | {fixed.wall:.1f} s |")
    print(f"| weft-fleet --no-findings | {whole.wall:.1f} s |")
    print(f"| The same again, with all done | {again.wall:.1f} s |")
    print(f"| What Spark adds to a trace | {added * 1000:.0f} ms of a core |")


def measure_large(large: Path) -> None:
    megabytes = large.stat().st_size / 1e6
    for extra in ([], ["--findings"]):
        cost = measure(WEFT, *EXITS, "--each", *extra, large)
        print(f"| --each {' '.join(extra)}, one of {megabytes:.0f} MB | {cost.cpu:.2f} s of CPU |")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for archive in {path.partition("/")[0] for path in RECORDINGS}:
            packed = TOP / f"tests/data/{archive}.tar.zst"
            subprocess.run(["tar", "-C", folder, "-xf", packed], check=True)
        sources = [folder / path for path in RECORDINGS]
        many = link_fleet(folder / "many", sources, count)
        size = sum(path.stat().st_size for path in sources) / len(sources) / 1e6
        load = os.getloadavg()[0]
        print(f"{count} traces of {size:.1f} MB, {CORES} cores, load average {load:.1f}\n")
        print("| Run | Cost |\n|---|---|")
        each = measure(WEFT, *EXITS, "--each", many)
        findings = measure(WEFT, *EXITS, "--each", "--findings", many)
        for title, cost in (("--each", each), ("--each --findings", findings)):
            print(f"| {title} | {cost.wall:.1f} s; {cost.cpu / count * 1000:.1f} ms of CPU each |")
        if len(sys.argv) > 2:
            measure_large(Path(sys.argv[2]))
        if (SPARK / "bin/weft-fleet").exists():
            measure_spark(many, link_fleet(folder / "few", sources, FEW), count, each)
        else:
            print("\nSpark is not measured; scripts/need-spark installs it.")


if __name__ == "__main__":
    main()
