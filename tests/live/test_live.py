"""The live merge and the live commands, on pipes whose every byte and pause the test decides."""

import json
import os
import queue
import signal
import subprocess
import threading

import pytest

PATIENCE = 60


class Watcher:
    """Weft on named pipes of ftrace's text."""

    def __init__(self, weft, folder, names, *args):
        paths = [folder / name for name in names]
        for path in paths:
            os.mkfifo(path)
        self.process = subprocess.Popen(
            [weft.path, *map(str, args), *paths],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.pipes = {path.name: path.open("w") for path in paths}
        self.out, self.err = self.collect(self.process.stdout), self.collect(self.process.stderr)

    @staticmethod
    def collect(file):
        lines = queue.Queue()

        def read():
            for line in file:
                lines.put(line.rstrip("\n"))
            lines.put(None)

        threading.Thread(target=read, daemon=True).start()
        return lines

    def send(self, name, *lines):
        self.pipes[name].write("".join(lines))
        self.pipes[name].flush()

    @staticmethod
    def until(lines, text):
        """The lines up to the first that has the text."""
        seen = []
        while not seen or text not in seen[-1]:
            seen.append(lines.get(timeout=PATIENCE))
            assert seen[-1] is not None, seen
        return seen

    def end(self, status=0):
        for pipe in self.pipes.values():
            pipe.close()
        out, err = (
            list(iter(lambda q=q: q.get(timeout=PATIENCE), None)) for q in (self.out, self.err)
        )
        assert self.process.wait(PATIENCE) == status, err
        return out, "\n".join(err)


@pytest.fixture
def watch(weft, tmp_path):
    started = []

    def start(names, *args):
        started.append(Watcher(weft, tmp_path, names, *args))
        return started[-1]

    yield start
    for watcher in started:
        watcher.process.kill()
        watcher.process.wait()


def line(seconds, name, text, tid=7, comm="server", cpu=0):
    return f"{comm:>16}-{tid:<7} [{cpu:03}] ..... {seconds:12.6f}: {name}: {text}\n"


def mark(seconds, text, **who):
    return line(seconds, "tracing_mark_write", text, **who)


def request(begin, length, **who):
    return mark(begin, "request_begin 1", **who) + mark(begin + length, "request_end 1", **who)


def switch(seconds, old, new, state="S"):
    text = (
        f"prev_comm={old[0]} prev_pid={old[1]} prev_prio=120 prev_state={state} ==> "
        f"next_comm={new[0]} next_pid={new[1]} next_prio=120"
    )
    return line(seconds, "sched_switch", text, comm=old[0], tid=old[1])


def times(lines):
    return [json.loads(each)["time_ns"] / 1e9 for each in lines]


def test_print_follows_and_meets_new_kinds_of_event(watch):
    watcher = watch(["a"], "print", "--filter", "name == late_comer || name == tick")
    watcher.send("a", line(10, "tick", "n=1"))
    watcher.until(watcher.out, "n = 1")
    watcher.send("a", line(11, "other", "n=2"), line(12, "late_comer", "size=3"))
    assert len(watcher.until(watcher.out, "size = 3")) == 1
    assert watcher.end() == ([], "")


def test_a_name_that_never_came_is_told_at_the_end(watch):
    watcher = watch(["a"], "print", "-e", "tick,tock")
    watcher.send("a", line(10, "tick", "n=1"))
    watcher.until(watcher.out, "tick")
    assert 'no trace has an event named "tock"' in watcher.end()[1]


def test_sources_merge_in_time_order(watch):
    watcher = watch("ab", "print", "--json", "--offset", "b=100s", "--max-delay", "1000s")
    watcher.send("a", *(line(100 + n, "tick", f"n={n}") for n in (1, 3, 5)))
    watcher.send("b", *(line(n, "tick", f"n={n}") for n in (2, 4)))
    assert times(watcher.until(watcher.out, "103000000000")) == [101, 102, 103]
    watcher.send("b", line(4.5, "tick", "n=0"))
    out, err = watcher.end()
    assert times(out) == [104, 104.5, 105]
    assert "came after" not in err


def test_a_silent_source_is_named_and_its_late_events_are_counted(watch):
    watcher = watch("ab", "print", "--json", "--offset", "b=0", "--max-delay", "2s")
    watcher.send("a", line(1, "tick", "n=1"), line(9, "tick", "n=9"))
    watcher.send("b", line(2, "tick", "n=2"))
    watcher.until(watcher.out, "9000000000")
    watcher.until(watcher.err, "/b: silent for 2.00 s")
    watcher.send("b", line(3, "tick", "n=3"), line(4, "tick", "n=4"), line(10, "tick", "n=10"))
    out, err = watcher.end()
    assert times(out)[-3:] == [3, 4, 10]
    assert "/b: 2 events came after later ones" in err


def test_a_source_whose_clock_is_far_behind_does_not_hold_the_others(watch):
    watcher = watch("ab", "print", "--offset", "b=0", "--max-delay", "1s")
    watcher.send("a", line(5000, "tick", "n=5000"))
    is_over = threading.Event()

    def keep_talking():
        for n in range(1, 4000):
            watcher.send("b", line(n, "tick", "n=0"))
            if is_over.wait(0.05):
                return

    talker = threading.Thread(target=keep_talking)
    talker.start()
    try:
        watcher.until(watcher.out, "n = 5000")
    finally:
        is_over.set()
        talker.join()
    assert "/b: it is " in watcher.end()[1]


def test_an_unrelated_source_is_left_out_and_named(watch):
    watcher = watch("ab", "print")
    watcher.send("a", line(1, "tick", "n=1"))
    watcher.send("b", line(2, "tick", "n=2"))
    watcher.until(watcher.err, "Give --offset")
    out, _ = watcher.end(status=3)
    assert len(out) == 1


def test_slow_ones_are_listed_as_they_end(watch):
    watcher = watch(["a"], "spans", "--threshold", "5ms", "--only-slow")
    watcher.send("a", request(10, 0.001), request(10.1, 0.020))
    (slow,) = watcher.until(watcher.out, "request")
    assert slow.split()[:4] == ["10.100000000", "20.0", "ms", "request"]
    assert "Thread: server" in slow
    assert watcher.end() == ([], "")


def test_each_interval_has_a_table_and_ctrl_c_gives_the_whole(watch):
    watcher = watch(["a"], "spans", "--interval", "1s", "--json", "--threshold", "0.5s")
    # The second lasts into the next interval, and a day passes before the last.
    watcher.send("a", request(10, 0.1), request(10.5, 0.7), request(11.3, 0.1), request(86410, 0.1))
    seen = [json.loads(each) for each in watcher.until(watcher.out, '"end_ns": 86410000000000')]
    tables = [each for each in seen if "begin_ns" in each]
    assert [(it["begin_ns"] / 1e9, [row["count"] for row in it["rows"]]) for it in tables] == [
        (10, [1]),
        (11, [2]),
        (12, []),
    ]
    assert [slow["duration_ns"] for each in seen for slow in each["slow"]] == [700_000_000]
    watcher.process.send_signal(signal.SIGINT)
    watcher.process.wait(PATIENCE)
    whole = json.loads(watcher.end()[0][-1])
    assert [(row["count"], row["total_ns"]) for row in whole["rows"]] == [(4, 10**9)]


def test_a_thread_that_never_leaves_its_cpu_shows_in_each_interval(watch):
    watcher = watch(["a"], "sched", "--interval", "1s", "--csv")
    hog = {"tid": 8, "comm": "hog"}
    watcher.send("a", switch(10, ("server", 7), ("hog", 8)))
    watcher.send("a", *(line(10.5 + n, "tick", "n=0", **hog) for n in range(3)))
    lines = watcher.until(watcher.out, "11000000000,") + watcher.end()[0]
    header, *rows = (each.split(",") for each in lines)
    runs = [int(row[header.index("run_ns")]) for row in rows if "hog" in row]
    assert runs == [10**9, 10**9, 5 * 10**8]


def test_bars_that_come_again_in_each_interval_never_fill_hist(watch):
    watcher = watch(["a"], "hist", "--field", "n", "--linear", 1, "--interval", "1s", "--json")
    watcher.send("a", line(1, "tick", "n=0"), line(3, "tick", "n=0"))
    watcher.until(watcher.out, "begin_ns")
    for second in range(10, 120):
        watcher.send("a", *(line(second, "tick", f"n={n}") for n in range(1000)))
    out, err = watcher.end()
    assert [row["count"] for row in json.loads(out[-1])["rows"]] == [110_002]
    assert "left out" not in err


def test_an_interval_that_fills_hist_is_reported(watch):
    watcher = watch(["a"], "hist", "--field", "n", "--by", "n")
    watcher.send("a", line(1, "tick", "n=0"), line(3, "tick", "n=0"))
    watcher.until(watcher.out, "Key")
    watcher.send("a", *(line(10, "tick", f"n={n}") for n in range(20_100)), line(12, "tick", "n=0"))
    assert "some events were left out" in watcher.end()[1]


def test_threads_that_end_keep_their_rows_up_to_a_limit(watch):
    watcher = watch(["a"], "sched", "--interval", "10s", "--json")
    shell, count = ("sh", 1), 40_000
    watcher.send("a", switch(1, ("init", 2), shell), switch(12, shell, ("init", 2), "R"))
    watcher.until(watcher.out, "begin_ns")
    watcher.send("a", switch(13, ("init", 2), shell))
    for n in range(count):
        child, now = ("true", 100 + n), 20 + n / 1000
        watcher.send("a", switch(now, shell, child, "R"), switch(now + 0.0005, child, shell, "Z"))
    out, err = watcher.end()
    rows = [row for row in json.loads(out[-1])["rows"] if row["comm"] == "true"]
    assert sum(row["run_ns"] for row in rows) == count * 500_000
    assert {row["run_ns"] for row in rows if row["tid"]} == {500_000}
    assert 5000 < len(rows) < count * 0.75
    assert "share a row" in err


@pytest.mark.parametrize(
    "recording, command",
    [
        ("sched", "sched"),
        ("sched", "sched --by process"),
        ("sched", "syscalls --by name,comm"),
        ("sched", "irqs"),
        ("sched", "io"),
        ("sched", "hist --field prev_prio --by prev_comm"),
        ("kvm-exits", "exits --by vcpu,reason"),
        ("kvm-exits", "vcpus"),
    ],
)
def test_the_whole_is_what_the_file_gives(weft, watch, lab, peer, tmp_path, recording, command):
    text = peer("trace-cmd", "report", "-t", "-N", lab / recording / "trace.dat")
    (tmp_path / "file").write_text(text)
    expected = weft.json(*command.split(), tmp_path / "file")["rows"]
    watcher = watch(["a"], *command.split(), "--json", "--interval", "20ms")
    middle = text.index("\n", len(text) * 3 // 4) + 1
    watcher.send("a", text[:middle])
    watcher.until(watcher.out, "begin_ns")
    watcher.send("a", text[middle:])
    assert json.loads(watcher.end()[0][-1])["rows"] == expected != []


def test_save_keeps_all_sources_as_one_trace(weft, watch, peer, tmp_path):
    watcher = watch("ab", "print", "--offset", "b=1s", "--save", tmp_path / "kept")
    watcher.send("a", line(1, "tick", "n=1"), line(3, "tick", "n=3"))
    watcher.send("b", line(1, "tock", "n=2"), line(3, "tock", "n=4"))
    watcher.until(watcher.out, "n = 3")
    watcher.process.send_signal(signal.SIGINT)
    watcher.process.wait(PATIENCE)
    watcher.end()
    kept = weft.events(tmp_path / "kept")
    assert [(it["time_ns"] / 1e9, it["fields"]["n"]) for it in kept] == [
        (n, n) for n in (1, 2, 3, 4)
    ]
    assert len(peer("babeltrace2", tmp_path / "kept").splitlines()) == 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "kept"]


def test_a_command_of_several_passes_answers_from_what_is_saved(watch, tmp_path):
    watcher = watch(
        ["a"], "sql", "--json", "--save", tmp_path / "kept", "select count(*) as n from events"
    )
    watcher.send("a", line(1, "tick", "n=1"), line(3, "tick", "n=3"))
    assert json.loads("".join(watcher.end()[0]))["rows"] == [{"n": 2}]
    assert (tmp_path / "kept").is_dir()


def test_a_span_has_no_bearing_on_what_is_saved(watch, tmp_path):
    watcher = watch(["a"], "spans", "--span", "tick..tock", "--json", "--save", tmp_path / "kept")
    watcher.send("a", line(1, "tick", "n=1"), line(3, "tock", "n=1"))
    assert json.loads("".join(watcher.end()[0]))["rows"][0]["total_ns"] == 2 * 10**9
    assert (tmp_path / "kept").stat().st_mode & 0o777 == 0o700


def test_save_outlasts_the_reader_of_the_output(weft, tmp_path):
    """As when Ctrl-C ends tee."""
    command = [weft.path, "print", "--save", tmp_path / "kept", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.write(line(1, "tick", "n=1").encode())
        process.stdin.flush()
        assert process.wait(PATIENCE) == -signal.SIGPIPE
    assert len(weft.events(tmp_path / "kept")) == 1
    assert os.listdir(tmp_path) == ["kept"]


def test_a_mistyped_column_does_not_cost_the_result(watch):
    watcher = watch(["a"], "spans", "--sort", "totl", "--interval", "1s", "--json")
    watcher.send("a", request(10, 0.1), request(12, 0.1))
    watcher.until(watcher.out, "begin_ns")
    out, err = watcher.end(2)
    assert [row["count"] for row in json.loads(out[-1])["rows"]] == [2]
    assert 'no column "totl"' in err


@pytest.mark.parametrize(
    "args, message",
    [
        ("why --tid 1 --live -- true", "add --save DIR"),
        ("spans --folded --live -- true", "add --save DIR"),
        ("print --live true", "write --live -- COMMAND"),
        ("print -a {file}", "-a is for --live"),
        ("print --save {file}.kept {file}", "use weft merge"),
        ("print --live --save {file} -- true", "--save: "),
        ("sched --interval 10us --live -- /no/such", "--interval takes 1ms or more"),
        ("top --interval 0 --live -- /no/such", "--interval takes 1ms or more"),
    ],
)
def test_what_cannot_be_live_is_refused(weft, tmp_path, args, message):
    (tmp_path / "file").write_text(line(1, "tick", "n=1"))
    done = weft.run(*args.format(file=tmp_path / "file").split(), status=(1, 2))
    assert message in done.err
