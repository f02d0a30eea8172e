"""Programs that record by themselves, with WEFT_TRACE."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
from collections import Counter

import pytest
from conftest import TOP
from recording import counts, eventually, running, until_ready
from tracing import (  # noqa: F401
    LIBRARY,
    SOURCE,
    ask,
    builder,
    instrumented,
    plugin,
    sequences,
    trace,
    traced,
    whole,
)

# ruff: noqa: F811

TYPES = [
    (
        "test:integers",
        {"u8": 255, "u16": 65535, "u32": 2**32 - 1, "u64": 2**64 - 1}
        | {"i8": -128, "i16": -32768, "i32": -(2**31), "i64": -(2**63)}
        | {"hex": 0xABC, "pointer": 0x1234},
    ),
    ("test:others", {"string": "tea", "f": 1.5, "data": [0, 1, 255], "d": -2.25, "last": "end"}),
    ("test:others", {"string": "(null)", "f": 0, "data": [], "d": 0, "last": ""}),
    ("test:bare", {}),
    ("weft:printf", {"text": "2 cups of tea"}),
]


def check_types(weft, folder):
    events = weft.events(folder, "-e", "test:*,weft:*")
    assert [event["name"] for event in events] == [name for name, _ in TYPES]
    for event, (_, fields) in zip(events, TYPES, strict=True):
        assert fields.items() <= event["fields"].items()
    assert '"RED" : container = -1' in weft.run("print", folder).out


def rings(folder):
    return sorted(folder.glob("*/.ring-*"))


@pytest.mark.parametrize("language", ["c", "c++", "static"])
def test_every_type(weft, peer, builder, traced, tmp_path, language):
    program = traced
    if language == "c++":
        strict = ["-std=c++11", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]
        program = builder.shared("traced++", *strict, compiler="g++")
    elif language == "static":
        program = builder.static("static", "-std=c11", "-Wall", "-Werror")
    assert trace(tmp_path, program, "types").stderr == ""
    check_types(weft, tmp_path)
    assert weft.run("print", tmp_path).out == peer("babeltrace2", tmp_path)
    assert not rings(tmp_path)


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
@pytest.mark.parametrize(
    ("call", "compiles"),
    [
        ('weft_emit(a, b, 1, "x")', True),
        ('weft_emit(a, b, "1", "x")', False),
        ("weft_emit(a, b, 1, 2)", False),
        ("weft_emit(a, b, 1, &n)", False),
        ("weft_emit(a, b, 1)", False),
        ('weft_scope(a, s, "1")', False),
    ],
)
def test_the_compiler_checks_fields(compiler, call, compiles):
    source = f"""#include <weft/tracer.h>
        WEFT_EVENT(a, b, WEFT_U32(number), WEFT_STRING(text));
        WEFT_SPAN(a, s, WEFT_U32(number));
        void f(int n) {{ {call}; }}"""
    language = "c++" if compiler == "g++" else "c"
    command = [compiler, "-fsyntax-only", f"-I{TOP}/include", "-x", language, "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert (done.returncode == 0) == compiles, done.stderr


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_names_are_kept_as_written(weft, peer, builder, tmp_path, compiler):
    source = tmp_path / "names.c"
    source.write_text("""#include <errno.h>
        #define APP shop
        #define STRING 258
        #define END 0
        #include <weft/tracer.h>
        WEFT_LABELS(errors, int, EINVAL, ENOENT);
        WEFT_EVENT(APP, failed, WEFT_I32(errno), WEFT_ENUM(errors, cause), WEFT_STRING(caf\\u00e9));
        WEFT_EVENT(APP, cut, WEFT_BYTES(data), WEFT_U32(data_length));
        int main(void) {
            weft_emit(APP, cut, "ab", 2, 9);
            if (weft_enabled(APP, failed))
                weft_emit(APP, failed, 3, ENOENT, "x");
        }""")
    trace(tmp_path / "out", builder.shared("names", source=source, compiler=compiler))
    text = weft.run("print", tmp_path / "out").out
    assert "shop:failed" in text
    assert " data_length = 9" in text
    assert re.search(r'errno = 3, cause = \( "ENOENT" : container = 2 \), caf\w+ = "x"', text)
    assert text == peer("babeltrace2", tmp_path / "out")


def test_a_program_built_with_another_header(weft, builder, tmp_path):
    """Version 1 of the ABI, spelt out; and a type that only a later header has."""
    source = tmp_path / "abi.c"
    source.write_text("""#include <string.h>
        struct event { const unsigned char *is_on; unsigned id; };
        struct field { const char *name; int type; const void *labels; };
        void weft_tracer_declare(struct event *, const char *, const struct field *);
        void *weft_tracer_reserve(const struct event *, size_t);
        void weft_tracer_commit(void *);
        int main(void) {
            static const unsigned char off;
            struct event old = { &off }, later = { &off };
            weft_tracer_declare(&later, "a:later", (struct field[]){ { "x", 200 }, { 0 } });
            weft_tracer_declare(&old, "a:old", (struct field[]){ { "n", 5 }, { "s", 12 }, { 0 } });
            if (*old.is_on)
                weft_tracer_commit(mempcpy(weft_tracer_reserve(&old, 5), "\\377tea", 5));
            return *later.is_on;
        }""")
    done = trace(tmp_path / "out", builder.shared("abi", source=source))
    assert "too old for a field's type, so the event stays off: a:later" in done.stderr
    (event,) = weft.events(tmp_path / "out")
    assert (event["name"], event["fields"]["n"], event["fields"]["s"]) == ("a:old", -1, "tea")


def test_the_library_needs_only_libc(builder, peer):
    if builder.sanitizers:
        pytest.skip("the sanitizers have libraries of their own")
    headers = peer("objdump", "-p", builder.libraries / "libweft-tracer.so")
    assert re.findall(r"NEEDED +(?!ld-)(\S+)", headers) == ["libc.so.6"]


def test_threads_keep_count_order_and_names(weft, peer, traced, tmp_path):
    trace(tmp_path, traced, "threads", 8, 20000, 1, WEFT_FULL="wait", WEFT_BUFFER="256K")
    text = peer("babeltrace2", tmp_path)
    assert sequences(text) == whole(8, 20000)
    assert sequences(weft.run("print", tmp_path).out) == whole(8, 20000)
    threads = set(re.findall(r'vtid = (\d+), .*"worker-(\d)" }, { worker = (\d)', text))
    assert len(threads) == 8
    assert all(name == worker for _, name, worker in threads)
    assert f"pid_ns = {os.stat('/proc/self/ns/pid').st_ino}" in text
    with open("/proc/sys/kernel/random/boot_id") as boot:
        assert boot.read().strip() in next(tmp_path.glob("*/metadata")).read_text()


def test_short_lived_threads_share_rings(weft, peer, traced, tmp_path):
    trace(tmp_path, traced, "threads", 4, 3, 750)
    assert sequences(peer("babeltrace2", tmp_path)) == whole(3000, 3)
    assert len(list(tmp_path.glob("*/stream-*"))) <= 4
    assert all(e["comm"] == f"worker-{e['fields']['worker']}" for e in weft.events(tmp_path))


def test_kept_and_dropped_add_up(weft, traced, tmp_path):
    trace(tmp_path, traced, "threads", 4, 500000, 1, WEFT_BUFFER="256K")
    info = weft.json("info", tmp_path)
    assert info["lost"] > 0
    assert info["events"] + info["lost"] == 2000000
    done = subprocess.run(["babeltrace2", tmp_path], capture_output=True, text=True, check=True)
    assert sum(map(int, re.findall(r"discarded (\d+) event", done.stderr))) == info["lost"]
    assert all(kept == sorted(set(kept)) for kept in sequences(done.stdout).values())


def test_an_event_too_large_is_counted(weft, traced, tmp_path):
    trace(tmp_path, traced, "types", "large")
    assert weft.json("info", tmp_path)["lost"] == 1
    check_types(weft, tmp_path)


def test_overwriting_keeps_the_latest(peer, traced, tmp_path):
    trace(tmp_path, traced, "threads", 1, 100000, 1, WEFT_FULL="overwrite", WEFT_BUFFER="256K")
    kept = sequences(peer("babeltrace2", tmp_path))[0]
    assert 5000 < len(kept) < 20000
    assert kept == list(range(kept[0], 100000))


@pytest.mark.parametrize("seed", range(9))
def test_sigkill_loses_no_completed_event(weft, traced, tmp_path, seed):
    when_full = "overwrite" if seed % 3 == 2 else "wait"
    moment = random.Random(seed).randrange(1, 60000)
    progress, folder = tmp_path / "progress", tmp_path / "trace"
    progress.write_bytes(bytes(4096))

    def completed():
        return struct.unpack_from("2Q", progress.read_bytes())

    env = {"WEFT_TRACE": str(folder), "WEFT_FULL": when_full, "WEFT_BUFFER": "256K"}
    with running(traced, "threads", 2, 10**12, 1, progress, env=env) as process:
        while sum(completed()) < moment:
            assert process.poll() is None
    found = sequences(weft.run("print", folder).out)
    for worker, count in enumerate(completed()):
        kept = found[worker]
        first = kept[0] if kept and when_full == "overwrite" else 0
        # The last may have been committed, and not yet counted by the program.
        assert kept in (list(range(first, count)), list(range(first, count + 1)))


def test_a_write_cut_short_is_neither_lost_nor_repeated(weft, peer, traced, tmp_path):
    with running(traced, "obey", env={"WEFT_TRACE": str(tmp_path)}) as process:
        until_ready(process)
        ask(process, "")
        eventually(lambda: any(path.stat().st_size for path in tmp_path.glob("*/stream-*")))
        ask(process, "")
        assert sequences(weft.run("print", tmp_path).out) == whole(2, 100)
    (stream,) = tmp_path.glob("*/stream-*")
    stream.write_bytes(stream.read_bytes() * 2 + b"\xc1\x1f")
    assert sequences(weft.run("print", tmp_path).out) == whole(2, 100)
    # The next program to end there finishes the job.
    trace(tmp_path, traced, "types")
    assert not rings(tmp_path)
    assert sequences(peer("babeltrace2", tmp_path)) == whole(2, 100)


def test_version_1_stays_readable(weft, lab):
    folder = lab / "tracer-crash"
    assert sequences(weft.run("print", folder).out) == whole(2, 100)
    assert counts(weft.json("spans", folder)) == {"request": 5, "step": 5}


def test_a_wrapped_ring_of_version_1_stays_readable(weft, lab):
    folder = lab / "tracer-wrapped"
    assert sequences(weft.run("print", folder).out) == {0: list(range(10910, 20000))}
    assert weft.json("info", folder)["lost"] == 3


def test_a_ring_of_a_later_version_is_named_and_left_alone(weft, traced, lab, tmp_path):
    shutil.copytree(lab / "tracer-crash", tmp_path, dirs_exist_ok=True)
    before = rings(tmp_path)
    for path in before:
        with path.open("r+b") as file:
            file.seek(8)
            file.write(struct.pack("I", 2))
    assert "later version" in weft.run("print", tmp_path, status=3).err
    trace(tmp_path, traced, "types")
    assert rings(tmp_path) == before


def test_spoiled_rings_are_reported_and_survived(weft, traced, lab, tmp_path):
    shutil.copytree(lab / "tracer-crash", tmp_path / "trace")
    originals = {path: path.read_bytes() for path in rings(tmp_path / "trace")}
    chance = random.Random(1)
    statuses = Counter()
    for _ in range(80):
        path = chance.choice(list(originals))
        data = bytearray(originals[path])
        if chance.random() < 0.15:
            del data[chance.randrange(9000) :]
        else:
            at = chance.choice([0, 128, 256, 320, 384, 4096, 4144]) + chance.randrange(64)
            data[at : at + 2] = chance.randbytes(2)
        path.write_bytes(data)
        done = weft.run("print", tmp_path / "trace", status=(0, 3))
        assert done.returncode == 0 or "offset" in done.err
        statuses[done.returncode] += 1
        path.write_bytes(originals[path])
    assert statuses[3] > 10


def test_signal_handlers_emit(peer, traced, tmp_path):
    done = trace(tmp_path, traced, "interrupted", 150, WEFT_FULL="wait", WEFT_BUFFER="256K")
    events, signals = map(int, done.stdout.split())
    text = peer("babeltrace2", tmp_path)
    assert sequences(text) == whole(1, events)
    assert re.findall(r"test:signal: .*seq = (\d+)", text) == list(map(str, range(signals)))


def test_a_handler_is_heard_though_the_event_it_interrupted_never_ends(weft, traced, tmp_path):
    trace(tmp_path, traced, "fault", status=-signal.SIGKILL)
    assert [event["name"] for event in weft.events(tmp_path)] == ["test:count"] * 3 + [
        "test:signal"
    ]


def test_fork_and_exec(weft, peer, traced, tmp_path):
    trace(tmp_path, traced, "family")
    text = peer("babeltrace2", tmp_path)
    assert sequences(text) == whole(5, 100)
    assert text.count("weft:printf") == 1
    assert len({event["pid"] for event in weft.events(tmp_path)}) == 4
    assert len(weft.json("info", tmp_path)["sources"]) == 1


def test_dlopen_and_dlclose(weft, peer, traced, plugin, tmp_path):
    trace(tmp_path, traced, "plugin", plugin)
    assert re.findall(r"round = (\d)", peer("babeltrace2", tmp_path)) == ["0", "1", "2"]
    assert next(tmp_path.glob("*/metadata")).read_text().count("plugin:call") == 1


@pytest.mark.parametrize("linked", ["shared", "static"])
def test_a_plugin_may_bring_the_library_and_take_it_away(weft, builder, tmp_path, linked):
    if builder.sanitizers:
        pytest.skip("the host has no sanitizers")
    library = getattr(builder, linked)(f"{linked}.so", "-DPLUGIN", "-shared", "-fPIC")
    host = f"""import ctypes, _ctypes, threading
def call(number):
    library = ctypes.CDLL("{library}")
    library.plugin_call(number)
    _ctypes.dlclose(library._handle)
for number in range(3):
    thread = threading.Thread(target=call, args=[number])
    thread.start()
    thread.join()"""
    trace(tmp_path, sys.executable, "-c", host)
    assert [event["fields"]["round"] for event in weft.events(tmp_path)] == [0, 1, 2]


def test_a_daemon_is_not_disturbed(peer, traced, tmp_path):
    done = trace("a/b", traced, "detach", cwd=tmp_path, ASAN_OPTIONS="detect_leaks=0")
    assert done.stdout == "done\n"
    assert sequences(peer("babeltrace2", tmp_path / "a/b")) == whole(2, 100)


def test_times_are_the_monotonic_clocks(weft, traced, tmp_path):
    """The pause in the middle is longer than an event's 32 bits of time can tell."""
    trace(tmp_path, traced, "clocks", 30000, 4400000, WEFT_FULL="wait")
    metadata = next(tmp_path.glob("*/metadata")).read_text()
    seconds, rest = map(int, re.search(r"offset_s = (\d+);\s*offset = (\d+)", metadata).groups())
    events = weft.events(tmp_path)
    assert len(events) == 30000
    for event, following in zip(events, events[1:], strict=False):
        time = event["time_ns"] - seconds * 10**9 - rest
        assert event["fields"]["before"] - 500 <= time <= following["fields"]["before"] + 500


@pytest.mark.parametrize(
    ("globs", "names"),
    [
        ("test:req*", {"request"}),
        ("step, nothing", {"step"}),
        (" !step ", {"request"}),
        ("request_end", {"request"}),
        ("t?st:*,!*:request_*", {"step"}),
    ],
)
def test_globs_choose(weft, traced, tmp_path, globs, names):
    trace(tmp_path, traced, "requests", WEFT_EVENTS=globs)
    assert counts(weft.json("spans", tmp_path)) == dict.fromkeys(names, 5)


def test_functions_have_names(weft, instrumented, plugin, tmp_path):
    trace(tmp_path / "a", instrumented, "plugin", plugin)
    expected = {"main": 1, "plugin": 1, "count": 1, "plugin_call": 3}
    assert counts(weft.json("spans", tmp_path / "a")) == expected
    weft.run("merge", "-o", tmp_path / "merged", tmp_path / "a")
    assert counts(weft.json("spans", tmp_path / "merged")) == expected


def test_files_are_private(traced, tmp_path):
    trace(tmp_path, traced, "fault", status=-signal.SIGKILL)
    assert rings(tmp_path)
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.rglob("*"))


def test_a_setuid_program_ignores_the_variables(builder, tmp_path):
    if builder.sanitizers:
        pytest.skip("the sanitizers do not work in a setuid program")
    if os.geteuid() or os.statvfs(builder.folder).f_flag & os.ST_NOSUID:
        pytest.skip("cannot run a program that changes its user")
    program = builder.static("setuid")
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    with running(program, "obey", env={"WEFT_TRACE": str(tmp_path)}) as process:
        until_ready(process)
        assert ask(process, "?") == "off"


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"WEFT_FULL": "block"}, "WEFT_FULL takes"),
        ({"WEFT_BUFFER": "3M"}, "WEFT_BUFFER takes"),
        ({"WEFT_EVENTS": "tset:*"}, "no event was chosen by WEFT_EVENTS=tset:*"),
        ({"WEFT_TRACE": "/dev/null/x"}, "cannot write to /dev/null/x: Not a directory"),
    ],
)
def test_mistakes_are_named_and_the_program_goes_on(traced, tmp_path, variables, message):
    (line,) = trace(tmp_path, traced, "types", **variables).stderr.splitlines()
    assert message in line


def test_a_recorder_that_has_gone_does_not_overrule_the_variable(weft, traced, tmp_path):
    trace(tmp_path, traced, "types", WEFT_COLLECTOR=str(tmp_path / "gone"))
    check_types(weft, tmp_path)


def test_a_full_disk_stops_neither_the_program_nor_the_reader(weft, traced, tmp_path):
    command = ["prlimit", "--fsize=600000", traced, "threads", 1, 100000, 1]
    done = trace(tmp_path, *command, WEFT_FULL="wait", WEFT_BUFFER="256K")
    assert "File too large" in done.stderr
    info = weft.json("info", tmp_path)
    assert info["events"] + info["lost"] == 100000


def test_the_ring_under_thread_sanitizer(weft, builder, tmp_path):
    program = builder.compile("raced", "-fsanitize=thread", f"-I{TOP}/src", SOURCE, *LIBRARY)
    # It does not know where a newer kernel may place a program.
    command = ["setarch", "-R", program, "threads", 4, 15000, 4]
    for when_full in "wait", "drop":
        folder = tmp_path / when_full
        assert trace(folder, *command, WEFT_FULL=when_full, WEFT_BUFFER="256K").stderr == ""
        info = weft.json("info", folder)
        assert info["events"] + info["lost"] == 4 * 15000 * 4
