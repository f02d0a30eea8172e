"""The recorder's collector, for programs that use libweft-tracer."""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from recording import counts, eventually, finish, program, running, until_ready  # noqa: F401
from test_tracer import check_types
from tracing import ask, builder, instrumented, plugin, sequences, traced, whole  # noqa: F401

# ruff: noqa: F811

WAIT = {"WEFT_FULL": "wait", "WEFT_BUFFER": "256K"}


def inboxes(recorder):
    return list(Path("/dev/shm").glob(f"weft_*_{recorder.pid}_*"))


def attach(weft, process, *options, env=None):
    return running(weft.path, "record", "-p", process.pid, *options, env=env)


def until_on(process):
    eventually(lambda: ask(process, "?") == "on")


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    return finish(recorder)


def test_every_type(weft, peer, traced, tmp_path):
    done = weft.run("record", "-o", tmp_path / "out", traced, "types", "large")
    assert "1 of the programs' own events were lost" in done.err
    check_types(weft, tmp_path / "out")
    assert weft.json("info", tmp_path / "out")["lost"] == 1
    assert 'test:bare: { comm = "traced", tid = ' in weft.run("print", tmp_path / "out").out
    assert 'text = "2 cups of tea"' in peer("babeltrace2", tmp_path / "out")


def test_threads_keep_count_order_and_names(weft, peer, traced, tmp_path):
    weft.run("record", "-o", tmp_path / "out", traced, "threads", 8, 8000, 2, env=WAIT)
    assert sequences(peer("babeltrace2", tmp_path / "out")) == whole(16, 8000)
    events = weft.events(tmp_path / "out", "--filter", "seq == 7999")
    assert {event["comm"] for event in events} == {f"worker-{i}" for i in range(16)}


def test_kept_and_dropped_add_up(weft, traced, tmp_path):
    out = tmp_path / "out"
    words = ["-e", "test:*", traced, "threads", 4, 300000, 1]
    weft.run("record", "-o", out, *words, env={"WEFT_BUFFER": "256K"})
    info = weft.json("info", out)
    assert info["lost"] > 0
    assert info["events"] + info["lost"] == 1200000


def test_a_mistyped_glob_fails_and_the_rest_is_kept(weft, traced, tmp_path):
    def record(globs, *command, status=0, env=None):
        words = ["--force", "-o", tmp_path / "out", *(["-e", globs] if globs else [])]
        return weft.run("record", *words, "--", *command, status=status, env=env).err

    message = 'fitted "tset:*"; did you mean "test:*"?'
    assert message in record("test:request,tset:*", traced, "requests", status=1)
    assert counts(weft.json("spans", tmp_path / "out")) == {"request": 5}
    assert message in record("tset:*", traced, "requests", status=1)
    assert message in record("tset:*", "sh", "-c", f"{traced} types; exit 7", status=7)
    assert "fitted" not in record("test:signal,?tset:*,?step", traced, "requests")
    assert counts(weft.json("spans", tmp_path / "out")) == {"step": 5}
    assert "chose none" in record(None, traced, "types", env={"WEFT_EVENTS": "tset:*"})


def test_a_mistyped_system_is_refused_at_once(weft, program, tmp_path):
    done = weft.run("record", "-o", tmp_path / "out", "-e", "shed:sched_switch", "true", status=1)
    assert 'did you mean "sched:sched_switch"?' in done.err
    assert not (tmp_path / "out").exists()


def test_an_idle_program_is_no_mistake(weft, traced, tmp_path):
    with running(traced, "obey") as process:
        until_ready(process)
        words = ["-o", tmp_path / "out", "-e", "test:*", "-p", process.pid, "--for", "10ms"]
        assert "no program emitted an event" in weft.run("record", *words).err


def test_a_later_library_is_named(weft, program, tmp_path):
    script = "import os; os.memfd_create('weft-tracer-2'); print('ready', flush=True); input()"
    with running(sys.executable, "-c", script) as process:
        until_ready(process)
        done = weft.run("record", "-o", tmp_path / "out", "-p", process.pid, "--for", "10ms")
        assert "newer than this Weft" in done.err


def test_why_needs_no_options(weft, program, traced, tmp_path):
    weft.run("record", "-o", tmp_path / "out", traced, "requests")
    assert counts(weft.json("spans", tmp_path / "out")) == {"request": 5, "step": 5}
    segments = weft.json("why", tmp_path / "out", "--span", "request", "--slowest")["segments"]
    asleep = [s for s in segments if s["state"] not in ("running", "waiting")]
    assert sum(s["end_ns"] - s["begin_ns"] for s in asleep) > 250e6


@pytest.mark.parametrize("form", ["folder", "pipe", "followed", "live"])
def test_late_classes_and_processes(weft, instrumented, plugin, tmp_path, form):
    command = ["sh", "-c", f"{instrumented} family; {instrumented} plugin {plugin}"]

    def result(*words):
        if form == "live":
            return weft.run(*words, "--live", "--", *command).out
        if form == "folder":
            weft.run("record", "--force", "-o", tmp_path / "out", *command)
            return weft.run(*words, tmp_path / "out").out
        stream = weft.run("record", "-o", "-", *command).stdout
        (tmp_path / "stream").write_bytes(stream)
        return weft.run(*words, tmp_path / "stream" if form == "pipe" else "-", input=stream).out

    text = result("print")
    assert (text.count("test:count"), text.count("plugin:call")) == (501, 3)
    assert "plugin_call,3," in result("spans", "--csv")


@pytest.mark.parametrize("inside", ["program", "recorder"])
def test_pid_namespaces(weft, program, traced, tmp_path, inside):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("cannot make a PID namespace")
    record = [weft.path, "record", "-o", tmp_path / "out", "--"]
    words = [*record, *unshare] if inside == "program" else [*unshare, *record]
    subprocess.run([*words, traced, "requests"], check=True, timeout=60)
    events = weft.events(tmp_path / "out")
    (tid,) = {event["tid"] for event in events if event["name"].startswith("test:")}
    assert tid in {event["fields"].get("prev_pid") for event in events if event["comm"] == "traced"}


def test_a_running_program_is_turned_on_and_off(weft, traced, plugin, tmp_path):
    with running(traced, "obey", plugin) as process:
        until_ready(process)
        assert ask(process, "") == "off"
        assert len(os.listdir(f"/proc/{process.pid}/task")) == 1
        for name in "first", "second":
            with attach(weft, process, "-o", tmp_path / name, env=WAIT) as recorder:
                until_on(process)
                ask(process, "flood")
                ask(process, "plugin")
                stop(recorder)
            assert ask(process, "") == "off"
            assert not inboxes(recorder)
            text = weft.run("print", tmp_path / name).out
            assert sorted(map(len, sequences(text).values())) == [1, 100000]
            assert text.count("plugin:call") == 3


def test_a_running_program_is_followed_through_exec(weft, traced, tmp_path):
    with running(traced, "obey") as process:
        until_ready(process)
        with attach(weft, process, "-o", tmp_path / "out") as recorder:
            until_on(process)
            assert ask(process, "x") == "ready"
            until_on(process)
            ask(process, "requests")
            stop(recorder)
    assert counts(weft.json("spans", tmp_path / "out")) == {"request": 5, "step": 5}


def test_a_program_has_one_collector(weft, program, traced, tmp_path):
    with running(traced, "obey", env={"WEFT_TRACE": str(tmp_path / "own")}) as process:
        until_ready(process)
        done = weft.run("record", "-p", process.pid, "-o", tmp_path / "a", "--for", "10ms")
        assert "records them by itself" in done.err
    with running(traced, "obey") as process:
        until_ready(process)
        with attach(weft, process, "-o", tmp_path / "b") as recorder:
            until_on(process)
            done = weft.run("record", "-p", process.pid, "-o", tmp_path / "c", "--for", "10ms")
            assert "another recorder has them" in done.err
            assert ask(process, "") == "on"
            stop(recorder)


def test_a_killed_recorder_does_not_hold_the_program(weft, traced, tmp_path):
    with running(traced, "obey") as process:
        until_ready(process)
        with attach(weft, process, "-o", tmp_path / "out", env=WAIT) as recorder:
            until_on(process)
            ask(process, "")
        assert ask(process, "flood") == "off"
    weft.run("record", "-o", tmp_path / "next", traced, "types")
    assert not inboxes(recorder)


@pytest.mark.parametrize("harm", ["scribble", "shrink"])
def test_rings_are_not_trusted(weft, peer, traced, tmp_path, harm):
    chance = random.Random(2)
    with running(traced, "obey") as process:
        until_ready(process)
        with attach(weft, process, "-o", tmp_path / "out", env=WAIT) as recorder:
            until_on(process)
            ask(process, "flood")
            recorder.send_signal(signal.SIGSTOP)
            for _ in range(20):
                ask(process, "?")
            (ring,) = inboxes(recorder)[0].glob("*/.ring-1")
            process.kill()
            with ring.open("r+b") as file:
                if harm == "shrink":
                    file.truncate(0)
                else:
                    file.seek(128)
                    (head,) = memoryview(file.read(8)).cast("Q")
                    file.seek(128)
                    file.write((head + 65536).to_bytes(8, "little"))
                    file.seek(4096)
                    file.write(chance.randbytes(256 << 10))
            recorder.send_signal(signal.SIGCONT)
            assert "some of its events are left out" in finish(recorder)
    (kept,) = sequences(peer("babeltrace2", tmp_path / "out")).values()
    assert kept == list(range(len(kept)))


def test_a_slow_span_triggers_a_snapshot(weft, traced, tmp_path):
    condition = ["--snapshot-when", "spans request > 250ms", "--after", "60s"]
    weft.run("record", "--flight", "1M", *condition, "-o", tmp_path, traced, "requests")
    (snapshot,) = tmp_path.glob("*-spans")
    assert "request took" in weft.run("info", snapshot).out
    assert counts(weft.json("spans", snapshot))["request"] == 5


def test_a_crash_leaves_the_latest_events(weft, peer, traced, tmp_path):
    script = f"{traced} threads 1 400000 1; exec {traced} fault"
    env = {"WEFT_BUFFER": "256K"}
    weft.run("record", "--flight", "1M", "-o", tmp_path, "sh", "-c", script, status=137, env=env)
    (snapshot,) = tmp_path.glob("*-crash")
    text = peer("babeltrace2", snapshot)
    assert sequences(text)[0][-5003:] == [*range(395000, 400000), 0, 1, 2]
    assert "test:signal" in text


def test_a_user_who_may_not_trace_the_kernel(weft, builder):
    if os.geteuid():
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        os.chown(home, 65534, 65534)
        command, own = shutil.copy(weft.path, home), shutil.copy(builder.static("own"), home)

        def record(*words):
            how = {"user": 65534, "group": 65534, "extra_groups": [], "text": True}
            words = [command, "record", "--force", "-o", home / "out", *words]
            return subprocess.run(words, capture_output=True, timeout=60, check=False, **how)

        done = record(own, "threads", "2", "100", "1")
        if "only the program's own events" not in done.stderr:
            assert weft.events(home / "out", "-e", "sched_*")
            pytest.skip("anyone may trace this kernel")
        assert done.returncode == 0
        events = weft.events(home / "out")
        assert len(events) == 200
        assert {event["comm"] for event in events} == {"worker-0", "worker-1"}
        assert weft.run("print", home / "out").out.count('comm = "worker-1"') == 100
        done = record("true")
        assert done.returncode == 1
        assert "true has no events of its own" in done.stderr
