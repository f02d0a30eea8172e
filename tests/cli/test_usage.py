"""Help, and what a slip of the hand gets."""

import re

import pytest


def test_every_command_has_help_with_examples(weft):
    commands = re.findall(r"^  (\w+) ", weft.run("--help").out, re.MULTILINE)
    assert {"info", "print", "merge", "exits"} <= set(commands)
    for command in commands:
        text = weft.run(command, "--help").out
        assert re.search(rf"Examples:\n  .*weft ({command}|\S+\n)", text)
        assert max(map(len, text.splitlines())) <= 100
        assert weft.run("help", command).out == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prnt"], 'did you mean "print"'),
        (["print", "--begn", "1"], "did you mean --begin"),
        (["print", "--threshold", "1ms"], "not an option of print"),
        (["print", "-e", "sched_swich"], 'did you mean "sched_switch"'),
        (["print", "--filter", "nxt_comm == x"], 'did you mean "next_comm"'),
        (["print", "--filter", "cpu == (1"], "needs a value at column 8"),
        (["print", "--filter", "cpu == one"], "not a number"),
        (["print", "--filter", "(" * 100 + "cpu"], "nests deeper than 64"),
        (["print", "--filter", "||".join(["cpu == 1"] * 65)], "64 comparisons"),
        (["print", "--tid", "shop"], "numbers and ranges"),
        (["print", "--machine", "moon"], "there is lab"),
        (["print", "--json", "--csv"], "one of"),
        (["print", "--begin", "94", "--end", "93"], "ends before it begins"),
        (["sched", "--threshold", "5"], "with its unit"),
        (["sched", "--only-slow"], "needs --threshold"),
        (["sched", "--by", "proces"], 'did you mean "process"'),
        (["sched", "--sort", "swiches"], 'did you mean "switches"'),
        (["sched", "--interval", "1ns"], "100000 intervals"),
    ],
)
def test_wrong_usage(weft, lab, arguments, message):
    done = weft.run(*arguments, lab / "sched/perf.data", status=2)
    assert message in done.err
    assert not done.out


def test_one_wrong_name_among_right_ones_is_a_warning(weft, lab):
    done = weft.run("info", "--json", "-e", "sched_switch,kvm_exit", lab / "sched/perf.data")
    assert '"events": 2643' in done.out
    assert 'warning: no trace has an event named "kvm_exit"' in done.err


def test_a_thread_id_on_two_machines_needs_a_choice(weft, lab):
    paths = [lab / "host-guest/mono" / name for name in ("host.dat", "guest.dat")]
    named = "--machine-of", "guest.dat=g", "--machine-of", "host.dat=h"
    tids = [(row["tid"], row["machine"]) for row in weft.json("sched", *named, *paths)["rows"]]
    tid = next(tid for tid, machine in tids if machine == "g" and (tid, "h") in tids)
    assert "--machine" in weft.run("sched", "-t", tid, *named, *paths, status=2).err
    assert len(weft.json("sched", "-t", tid, "--machine", "g", *named, *paths)["rows"]) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"PK\3\4....", "unzip"), (b"\1\2\3" * 99, "not a trace that Weft knows")],
)
def test_what_is_not_a_trace(weft, tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    done = weft.run("info", tmp_path / "file", status=1)
    assert message in done.err
    assert str(tmp_path / "file") in done.err
    assert "No such file" in weft.run("info", tmp_path / "absent", status=1).err
