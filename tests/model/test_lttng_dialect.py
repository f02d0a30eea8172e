"""What the numbers in LTTng's kernel events mean, which depends on its version."""

import struct

import pytest

METADATA = """/* CTF 1.8 */
typealias integer {{ size = 64; align = 8; signed = true; }} := s64;
typealias integer {{ size = 8; align = 8; }} := u8;
trace {{ major = 1; minor = 8; byte_order = le; }};
env {{ domain = "kernel"; kernel_release = "{kernel}"; tracer_name = "lttng-modules";
    tracer_major = {0}; tracer_minor = {1}; tracer_patchlevel = {2}; }};
clock {{ name = monotonic; freq = 1000000000; }};
typealias integer {{ size = 64; align = 8; map = clock.monotonic.value; }} := stamp;
stream {{ packet.context := struct {{ u8 cpu_id; }};
    event.header := struct {{ u8 id; stamp timestamp; }}; }};
event {{ name = sched_switch; id = 0;
    fields := struct {{ s64 prev_tid; s64 prev_state; s64 next_tid; }}; }};
event {{ name = compat_syscall_entry_unknown; id = 1; fields := struct {{ s64 id; }}; }};
event {{ name = compat_syscall_exit_unknown; id = 2; fields := struct {{ s64 id; s64 ret; }}; }};
"""


def save(folder, kernel, lttng, events):
    """Each event is its id and its fields. They are a millisecond apart."""
    (folder / "metadata").write_text(METADATA.format(*lttng, kernel=kernel))
    records = (
        struct.pack(f"<BQ{len(fields)}q", number, 10**6 * time, *fields)
        for time, (number, *fields) in enumerate(events, 1)
    )
    (folder / "channel0_0").write_bytes(b"\0" + b"".join(records))
    return folder


@pytest.mark.parametrize(
    ("kernel", "lttng", "other_state", "state", "is_dead"),
    [
        ("4.9.0", (2, 13, 0), 1, 0x40, True),
        ("4.15.0", (2, 10, 5), 1, 0x80, True),
        ("4.15.0", (2, 10, 5), 1, 0x40, False),
        ("4.15.0", (2, 10, 5), 0x100, 0x80, False),  # With a distribution's fix.
        ("4.15.0", (2, 10, 12), 1, 0x80, False),
        ("4.15.0", (2, 11, 0), 0x402, 0x80, True),  # A release candidate.
        ("6.1.0", (2, 13, 9), 1, 0x80, False),
        ("6.1.0", (2, 13, 9), 1, 0x20, True),
    ],
)
def test_a_dead_thread_is_told_from_a_sleeping_one(
    weft, tmp_path, kernel, lttng, other_state, state, is_dead
):
    switches = [(0, 0, 0, 7), (0, 7, state, 8), (0, 8, other_state, 9), (0, 9, 1, 0)]
    causes = weft.json("why", "--tid", 7, save(tmp_path, kernel, lttng, switches))["causes"]
    assert all(cause["state"] == "running" for cause in causes) == is_dead


def test_a_32_bit_call_that_lttng_does_not_know(weft, tmp_path):
    path = save(tmp_path, "6.1.0-50-amd64", (2, 13, 9), [(0, 0, 0, 7), (1, 5), (2, 5, 3)])
    assert [row["key"] for row in weft.json("syscalls", path)["rows"]] == ["open (32-bit)"]
