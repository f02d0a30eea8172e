"""weft diff: what changed between two runs."""

import pytest


def run(path, seconds, **spans):
    """A log of that length, with (count, nanoseconds) of each span spread over it."""
    lines = ["time_ns,event,tid", "0,start,1", f"{seconds * 10**9},stop,1"]
    for tid, (name, (count, duration)) in enumerate(spans.items(), 2):
        for n in range(count):
            begin = n * seconds * 10**9 // count
            lines += [f"{begin},{name}_begin,{tid}", f"{begin + duration(n)},{name}_end,{tid}"]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_changes_are_ranked_after_normalising(weft, tmp_path):
    steady, slow = (lambda n: 1000), (lambda n: 8000)
    good = run(
        tmp_path / "good.csv",
        1,
        **dict.fromkeys(["same", "slower", "tail", "busier"], (100, steady)),
        rare=(1, steady),
        gone=(2, steady),
    )
    bad = run(
        tmp_path / "bad.csv",
        3,
        same=(300, steady),
        slower=(300, slow),
        tail=(300, lambda n: 1000 if n % 20 else 16000),
        busier=(1200, steady),
        rare=(3, slow),
        new=(600, steady),
    )
    found = weft.json("diff", "spans", good, bad)
    assert (found["good_duration_ns"], found["bad_duration_ns"]) == (10**9, 3 * 10**9)
    assert [(row["key"], row["change"], row["only_in"]) for row in found["rows"]] == [
        ("new", "new", "bad"),
        ("slower", "p50 x8.0, p99 x8.0", None),
        ("tail", "p99 x16", None),
        ("busier", "rate x4.0", None),
        ("gone", "gone", "good"),
        ("rare", "p50 x8.0, p99 x8.0", None),
        ("same", "same", None),
    ]
    assert found["rows"][-1]["good_per_second"] == found["rows"][-1]["bad_per_second"] == 100


@pytest.mark.parametrize(
    "analysis, trace",
    [
        (["syscalls"], "sched/perf.data"),
        (["sched"], "sched/trace.dat"),
        (["irqs"], "sched/lttng"),
        (["io"], "sched/trace.dat"),
        (["spans"], "sched/lttng"),
        (["hist", "--syscall", "read", "--by", "tid"], "sched/lttng"),
        (["exits", "--by", "vcpu,reason"], "kvm-exits/perf.data"),
        (["vcpus"], "kvm-exits/trace.dat"),
    ],
)
def test_a_run_does_not_differ_from_itself(weft, lab, analysis, trace):
    rows = weft.json("diff", *analysis, lab / trace, lab / trace)["rows"]
    assert rows and {(row["change"], row["score"]) for row in rows} == {("same", 0)}


def test_two_tracers_of_one_run_have_the_planted_counts(weft, lab):
    traces = lab / "sched/perf.data", lab / "sched/lttng"
    rows = weft.json("diff", "syscalls", "--by", "thread,name", *traces)["rows"]
    counts = {row["key"]: (row["good_count"], row["bad_count"]) for row in rows}
    assert counts["shop-client getppid"] == (137, 137)
    assert counts["shop-disk fdatasync"] == (8, 8)
    assert "shop-hog" in {row["key"] for row in weft.json("diff", "sched", *traces)["rows"]}


def test_guests_match_with_and_without_process_ids(weft, lab):
    traces = lab / "kvm-exits/perf.data", lab / "kvm-exits/trace.dat"
    rows = weft.json("diff", "exits", "--by", "vcpu,reason", *traces)["rows"]
    counts = {r["key"]: (r["good_count"], r["bad_count"]) for r in rows if "cpuid" in r["key"]}
    assert counts == {
        "vm#1 vcpu0 cpuid": (500, 500),
        "vm#1 vcpu1 cpuid": (250, 250),
        "vm#2 vcpu0 cpuid": (120, 120),
    }


def test_loss_and_damage_on_either_side_are_reported(weft, lab, tmp_path):
    whole, cut = lab / "sched/perf.data", tmp_path / "cut.dat"
    cut.write_bytes((lab / "sched/trace.dat").read_bytes()[:-30_000])
    for traces in (whole, cut), (cut, whole):
        done = weft.run("diff", "syscalls", *traces, status=3)
        assert "getppid" in done.out or "read" in done.out
        assert "cut.dat" in done.err
    lossy = lab / "formats/perf/lost.data"
    assert weft.json("diff", "hist", "--field", "perf_tid", lossy, lossy)["lost"] == 2 * 2908


def test_mistakes_are_explained(weft, lab):
    one, other = lab / "sched/perf.data", lab / "kvm-exits/perf.data"
    assert "two traces" in weft.run("diff", one, one, status=2).err
    assert 'did you mean "syscalls"?' in weft.run("diff", "syscall", one, one, status=2).err
    assert "--interval" in weft.run("diff", "io", "--interval", "1s", one, one, status=2).err
    assert "--span" in weft.run("diff", "io", "--span", "x", one, one, status=2).err
    assert f"{one} has none" in weft.run("diff", "exits", other, one, status=1).err
