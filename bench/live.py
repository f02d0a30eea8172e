#!/usr/bin/env python3
"""Watching an LTTng relay: the busiest session beside babeltrace2, latency, and memory.

bench/live.py [SECONDS]    for how long short-lived programs come and go (20; 600 for ten minutes)
"""

import re
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TOP / "tests/support"))
from lttng_daemons import Daemons, daemons, wait_until  # noqa: E402

WEFT = str(TOP / "build/weft")
VIEWERS = {"babeltrace2": ["babeltrace2", "-i", "lttng-live"], "weft print": [WEFT, "print"]}
EVENTS = 4_000_000
LARGE_BUFFERS = "--blocking-timeout=inf --subbuf-size=1M --num-subbuf=8"
PER_PROCESS = "--buffers-pid --subbuf-size=4k"


def attach(lttng: Daemons, command: list[str]) -> "subprocess.Popen[bytes]":
    viewer = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    listing = [WEFT, "info", "--json", lttng.url]
    wait_until(lambda: b'"viewers": 1' in subprocess.check_output(listing))
    return viewer


def flood(lttng: Daemons, command: list[str], is_held: bool) -> tuple[float, float]:
    """Seconds for the relay to get all, and then for the viewer, which may be held until then."""
    viewer = attach(lttng, [*command, lttng.create("busy", channel=LARGE_BUFFERS)])
    counter = subprocess.Popen(["wc", "-l"], stdin=viewer.stdout, stdout=subprocess.PIPE)
    lttng.emit("first", 1, 1, 500_000)
    if is_held:
        viewer.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    for program in [lttng.start("busy", EVENTS // 2, EVENTS, 0) for _ in range(2)]:
        program.wait()
    sent = time.monotonic()
    lttng.lttng("destroy", "busy")
    resumed = time.monotonic()
    viewer.send_signal(signal.SIGCONT)
    viewer.wait()
    ended = time.monotonic()
    assert int(counter.communicate()[0]) == EVENTS + 1, "events were lost"
    return sent - began, ended - resumed


def busiest(lttng: Daemons) -> None:
    print(f"\nThe busiest session: millions of events a second, from a backlog of {EVENTS:,}")
    rates = {name: EVENTS / flood(lttng, command, True)[1] for name, command in VIEWERS.items()}
    for name, rate in rates.items():
        print(f"  {name:<12} {rate / 1e6:6.2f}  {rate / rates['babeltrace2']:5.1f}x")
    sending, lag = flood(lttng, VIEWERS["weft print"], False)
    print(
        f"  Two programs at full speed give {EVENTS / sending / 1e6:.2f};"
        f" weft print ends {lag * 1e3:.0f} ms after their session."
    )


def latency(lttng: Daemons, timer_ms: int, channel: str) -> list[float]:
    """In milliseconds. New programs keep starting, since each brings streams to wait for."""
    url = lttng.create("timed", timer_us=1000 * timer_ms, channel=channel)
    viewer = attach(lttng, [WEFT, "print", "--clock-seconds", url])
    delays: list[float] = []

    def read() -> None:
        for line in viewer.stdout or ():
            delays.append(1e3 * (time.time() - float(line[1 : line.index(b"]")])))

    reader = threading.Thread(target=read)
    reader.start()
    steady = lttng.start("steady", 600, 1, 7000)
    while steady.poll() is None:
        lttng.emit("brief", 1, 1, 250_000)
    lttng.lttng("destroy", "timed")
    reader.join()
    viewer.wait()
    return delays


def latencies(lttng: Daemons) -> None:
    print("\nFrom an event to its line, in ms; the bound is the live timer plus 200")
    for timer in (100, 1000):
        for buffers, channel in (("user", "--buffers-uid"), ("process", PER_PROCESS)):
            delays = latency(lttng, timer, channel)
            print(
                f"  timer {timer:4}, per-{buffers + ' buffers':<16}"
                f" median {statistics.median(delays):5.0f}, longest {max(delays):5.0f}"
            )


def resident_kib(pid: int) -> int:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1])


def memory(lttng: Daemons, seconds: float) -> None:
    print("\nResident memory while programs with their own buffers come and go")
    url = lttng.create("brief", channel=PER_PROCESS)
    viewer = attach(lttng, [WEFT, "print", url])
    counter = subprocess.Popen(["wc", "-l"], stdin=viewer.stdout, stdout=subprocess.PIPE)
    began, programs = time.monotonic(), 0
    for part in range(1, 6):
        while time.monotonic() < began + seconds * part / 5:
            for program in [lttng.start("brief", 1, 2, 0) for _ in range(8)]:
                program.wait()
                programs += 1
        size = resident_kib(viewer.pid) / 1024
        print(f"  after {time.monotonic() - began:4.0f} s, {programs:6} programs: {size:5.1f} MiB")
    lttng.lttng("destroy", "brief")
    viewer.wait()
    print(f"  The relay gave the events of {int(counter.communicate()[0])} of them.")


def main() -> None:
    with daemons() as lttng:
        busiest(lttng)
        latencies(lttng)
        memory(lttng, float(sys.argv[1]) if len(sys.argv) > 1 else 20)


if __name__ == "__main__":
    main()
