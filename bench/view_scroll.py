#!/usr/bin/python3
"""How long the viewer's frames take while it scrolls through 10,000 threads, in headless Chromium.

bench/view_scroll.py [EVENTS]

The trace is that of bench/view.py. Chromium draws in software here, which is the slow case.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from view import WEFT, make_trace

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path += [str(TESTS / "browser"), str(TESTS / "support")]

from browser import Page, browsing  # noqa: E402
from viewing import viewing  # noqa: E402

FRAMES = 120
# Gives the milliseconds from each frame to the next.
SCROLL = """
    const [frames, from, step, done] = arguments;
    const timeline = document.getElementById('timeline'), times = [];
    const frame = now => {
        timeline.scrollTop = from * timeline.scrollHeight + times.push(now) * step;
        if (times.length <= frames) requestAnimationFrame(frame);
        else done(times.slice(1).map((time, i) => time - times[i]));
    };
    requestAnimationFrame(frame);
"""


def working_seconds(page: Page) -> float:
    metrics = page.devtools("Performance.getMetrics")["metrics"]
    return float(next(it["value"] for it in metrics if it["name"] == "TaskDuration"))


def scroll(page: Page, what: str, start: float, step: float) -> None:
    before = working_seconds(page)
    frames = sorted(page.driver.execute_async_script(SCROLL, FRAMES, start, step))
    work = (working_seconds(page) - before) / FRAMES
    print(
        f"| {what} | a frame: median {statistics.median(frames):.1f} ms, "
        f"p95 {frames[FRAMES * 95 // 100]:.1f} ms; the page's CPU time {work * 1e3:.1f} ms |"
    )


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
    with tempfile.TemporaryDirectory() as folder, browsing() as page:
        trace = Path(folder) / "trace.dat"
        make_trace(trace, events)
        with viewing(Path(WEFT), trace.parent, trace) as server:
            server.indexed()
            page.resize(1920, 1080)
            page.open(server.url)
            page.devtools("Performance.enable", timeDomain="threadTicks")
            height = page.script("return document.getElementById('timeline').scrollHeight")
            scroll(page, "Scrolling the busiest threads, a bar in each pixel", 0, 10)
            scroll(page, "Scrolling among 10,000 threads by the wheel", 0.5, 40)
            scroll(page, "Dragging the scroll bar through all of them", 0, height / FRAMES)


if __name__ == "__main__":
    main()
