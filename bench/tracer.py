#!/usr/bin/env python3
"""The cost of an event in libweft-tracer beside that in LTTng-UST, from the same loop.

bench/tracer.py [EVENTS]
"""

import json
import os
import pwd
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TOP / "tests/support"))
from programs import path_with_copy  # noqa: E402

WEFT = str(TOP / "build/weft")
EMIT = str(TOP / "build/bench/tracer-emit")
ROUNDS = 3
OFF_EVENTS = 1_000_000_000


@dataclass(frozen=True)
class Cost:
    ns: float  # The time of the emitting thread, for each event.
    lost: int | None


def read_cost(printed: str, trace: Path | None, events: int) -> Cost:
    """Loss is what cannot be read back, whatever the tracer says."""
    lost = None
    if trace:
        info = subprocess.run([WEFT, "info", "--json", trace], capture_output=True, check=True)
        lost = events - json.loads(info.stdout)["events"]
    return Cost(float(printed.split()[0]), lost)


def ours(scratch: Path, events: int, threads: int, when_full: str | None, recorder: bool) -> Cost:
    out = scratch / "out"
    env = {key: value for key, value in os.environ.items() if not key.startswith("WEFT_")}
    if when_full:
        env |= {"WEFT_TRACE": str(out), "WEFT_FULL": when_full}
    before = [WEFT, "record", "-o", str(out), "-e", "workload:*", "--"] if recorder else []
    done = subprocess.run(
        [*before, EMIT, str(events), str(threads)],
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    cost = read_cost(done.stdout, out if when_full in ("drop", "wait") else None, events)
    shutil.rmtree(out, ignore_errors=True)
    return cost


class Lttng:
    """A session daemon of our own. Root's would be the whole machine's, so root becomes nobody."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.program = str(home / "emit")
        env = {**os.environ, "LTTNG_HOME": str(home), "LTTNG_UST_ALLOW_BLOCKING": "1"}
        env["PATH"] = path_with_copy("lttng-tools", home)
        self.how: dict[str, Any] = {"env": env, "cwd": home, "text": True}
        if not os.geteuid():
            nobody = pwd.getpwnam("nobody")
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            self.how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        source = [f"-I{TOP}/bench", f"{TOP}/bench/tracer-emit.c"]
        libraries = ["-llttng-ust", "-llttng-ust-common", "-ldl", "-pthread"]
        subprocess.run(
            ["cc", "-O2", "-DWITH_UST", "-o", self.program, *source, *libraries], check=True
        )

    def run(self, *words: str) -> str:
        return str(subprocess.run(words, capture_output=True, check=True, **self.how).stdout)

    def control(self, line: str) -> None:
        self.run("lttng", "--no-sessiond", *line.split())

    @contextmanager
    def daemon(self) -> Iterator[None]:
        with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], **self.how) as daemon:
            try:
                for _ in range(200):
                    try:
                        self.control("list")
                        break
                    except subprocess.CalledProcessError:
                        time.sleep(0.05)
                yield
            finally:
                daemon.terminate()

    def measure(self, events: int, threads: int, when_full: str | None) -> Cost:
        if not when_full:
            return read_cost(self.run(self.program, str(events)), None, events)
        out = self.home / "out"
        is_flight = when_full == "overwrite"
        mode = "--overwrite" if is_flight else "--blocking-timeout=inf"
        self.control(f"create bench --output=out {'--snapshot' if is_flight else ''}")
        self.control(f"enable-channel -u --subbuf-size=4M --num-subbuf=8 {mode} main")
        self.control("enable-event -u -c main workload:request")
        self.control("start")
        printed = self.run(self.program, str(events), str(threads))
        self.control("destroy")
        cost = read_cost(printed, None if is_flight else out, events)
        shutil.rmtree(out, ignore_errors=True)
        return cost


def summarize(measure: Callable[..., Cost], *arguments: object) -> Cost:
    runs = [measure(*arguments) for _ in range(ROUNDS)]
    lost = max((run.lost for run in runs if run.lost is not None), default=None)
    return Cost(statistics.median(run.ns for run in runs), lost)


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
    # LTTng's channel blocks in the first three, so that it loses nothing either.
    cases = [
        ("on", events, 1, "drop", False),
        ("on, WEFT_FULL=wait", events, 1, "wait", False),
        ("  under weft record", events, 1, "wait", True),
        ("flight, one thread", 2 * events, 1, "overwrite", False),
        ("flight, two threads", 4 * events, 2, "overwrite", False),
        ("off", OFF_EVENTS, 1, None, False),
    ]
    print(f"\nNanoseconds an event, as medians of {ROUNDS}; {events} events when on")
    print(f"{'':20} {'Weft':>7} {'most lost':>10} {'LTTng-UST':>10} {'most lost':>10} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as home:
        lttng = Lttng(Path(home))
        with lttng.daemon():
            for name, count, threads, when_full, recorder in cases:
                own = summarize(ours, Path(scratch), count, threads, when_full, recorder)
                if when_full != "wait":
                    peer = summarize(lttng.measure, count, threads, when_full)
                lost = ["-" if cost.lost is None else str(cost.lost) for cost in (own, peer)]
                print(
                    f"{name:20} {own.ns:7.2f} {lost[0]:>10} {peer.ns:10.2f} {lost[1]:>10}"
                    f" {peer.ns / own.ns:6.1f}"
                )


if __name__ == "__main__":
    main()
