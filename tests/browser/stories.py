"""Small traces whose pictures are known exactly."""

from collections.abc import Callable
from pathlib import Path

from story import Story
from viewing import Server

# The fixture "serve". Bytes are the beginning of a live trace.
Serve = Callable[[Story | Path | bytes], Server]

MS = 1_000_000
ROUNDS = 200
SCRIPT = "<script>"
MARKUP = "<img src=x onerror=alert(1)>"


def ping_pong() -> Story:
    """
    One second. On CPU 0, ping and pong take turns of 2.5 ms, and each wakes the other. On CPU 1,
    victim runs for 200 ms and sleeps in a read for 200 ms. <script> wakes it, but keeps the CPU for
    300 ms more. Then victim runs to the end.
    """
    story = Story({1: "ping", 2: "pong", 3: "victim", 4: SCRIPT})
    story.switch(0, 0, 1)
    story.switch(0, 1, 3)
    for turn in range(1, 2 * ROUNDS + 1):
        now, following = turn * 2500, 1 + turn % 2
        story.wake(now - 100, 0, following)
        story.switch(now, 0, following)
        if now == 100_000:
            story.event(now, 1, "tracing_mark_write: job_begin 1")
        elif now == 200_000:
            story.enter(now, 1, "read")
            story.switch(now, 1, 4)
        elif now == 400_000:
            story.event(now, 1, f"tracing_mark_write: {MARKUP}")
            story.wake(now, 1, 3)
        elif now == 700_000:
            story.switch(now, 1, 3)
            story.leave(now, 1, "read")
        elif now == 800_000:
            story.event(now, 1, "tracing_mark_write: job_end 1")
    story.switch(1_000_000, 1, 0)
    return story


def rare_stall() -> Story:
    """A thread runs for 100 s, with a nap every 20 ms. Once, at 50 s, it waits 30 ms for a CPU."""
    story = Story({1: "steady", 2: "rival"})
    for now in range(0, 100_000_000, 20_000):
        if now == 50_020_000:
            continue
        story.switch(now, 0, 1)
        if now == 50_000_000:
            story.switch(now + 10_000, 0, 2, state="R")
        else:
            story.switch(now + 19_000, 0, 0)
            story.wake(now + 19_990, 0, 1)
    return story


def lone_stall() -> Story:
    """The same wait, between two runs of 50 s."""
    story = Story({1: "steady", 2: "rival"})
    story.switch(0, 0, 1)
    story.switch(50_000_000, 0, 2, state="R")
    story.switch(50_030_000, 0, 1)
    story.switch(100_000_000, 0, 0)
    return story


def crowd(threads: int) -> Story:
    """They run once each, the first for longest."""
    story, now = Story(), 0
    for tid in range(1, threads + 1):
        story.switch(now, 0, tid)
        now += 2 * threads - tid
    story.switch(now, 0, 0)
    return story
