import shlex
from html.parser import HTMLParser

import pytest
from story import Story


def quiet_story(names=None):
    story = Story(names)
    for us in range(0, 200_000, 20_000):
        story.wake(us, 0, 1)
        story.switch(us + 20, 0, 1)
        story.leave(us + 30, 0, "read", -11)
        story.enter(us + 50, 0, "read")
        story.switch(us + 60, 0, 0)
    return story


@pytest.mark.parametrize(
    ("paths", "kind", "words"),
    [
        (["kvm-exits/perf.data"], "exit", "io exits"),
        (["kvm-exits/trace.dat"], "exit", "io exits"),
        (["kvm-exits/lttng"], "exit", "io exits"),
        (["sched/lttng"], "span", "request took 64."),
        (["host-guest/mono/host.perf.data"], "stolen", "cpu-thief"),
        (["host-guest/mono/host.dat", "host-guest/mono/guest.dat"], "stolen", "cpu-thief"),
        (["host-guest/mono/guest-lttng", "host-guest/mono/host-lttng"], "stolen", "cpu-thief"),
    ],
)
def test_the_planted_cause_is_first_or_second(weft, lab, paths, kind, words):
    findings = weft.json("report", *(lab / path for path in paths))["findings"]
    assert any(it["kind"] == kind and words in it["text"] for it in findings[:2])


@pytest.mark.parametrize(
    "arguments",
    [
        ["sched/lttng"],
        ["xen/credit2-weights/trace.xen.zst"],
        ["host-guest/mono/host.dat", "host-guest/mono/guest.dat", "--machine-of=guest.dat=my vm"],
    ],
)
def test_each_findings_command_runs(weft, lab, arguments):
    findings = weft.json("report", "--limit", 6, *arguments, cwd=lab)["findings"]
    assert findings
    for finding in findings:
        program, *words = shlex.split(finding["command"])
        assert program == "weft"
        assert weft.run(*words, cwd=lab).out


def test_it_is_the_default_and_fits_a_screen(weft, lab):
    text = weft.run(lab / "sched/lttng").out
    assert text == weft.run("report", lab / "sched/lttng").out
    assert text.count("\n") <= 24


def test_sleep_and_eagain_are_healthy_but_a_loss_leaves_doubt(weft, tmp_path):
    story = quiet_story()
    path = story.save(tmp_path / "story.txt")
    assert "looks healthy" in weft.run(path).out
    assert weft.json("report", path)["healthy"] is True
    story.lines.insert(20, "CPU:0 [LOST 5 EVENTS]")
    assert weft.json("report", story.save(path))["healthy"] is None


def test_slow_io_and_a_grave_error_are_findings(weft, tmp_path):
    story = quiet_story()
    story.block(200_000, "issue", "W", 8, 8)
    story.block(260_000, "complete", "W", 8, 8)
    story.wake(260_001, 0, 1)
    story.switch(260_002, 0, 1)
    story.leave(260_003, 0, "read", -5)
    findings = weft.json("report", story.save(tmp_path / "story.txt"))["findings"]
    assert [it["kind"] for it in findings] == ["io", "error"]
    assert "read failed with EIO" in findings[1]["text"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        assert not {"src", "href"} & {name for name, _ in attributes}
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_page_has_plots_and_keeps_text_as_text(weft, tmp_path):
    story = quiet_story({2: "<script>'&"})
    story.wake(200_000, 0, 2)
    story.switch(250_000, 0, 2)
    weft.run("report", "--html", tmp_path / "page.html", story.save(tmp_path / "<b>.txt"))
    page = Page(tmp_path / "page.html")
    assert page.tags.count("svg") == 3
    assert not {"script", "b"} & set(page.tags)
    assert "<script>'& (2) waited 50.0 ms" in page.text


def test_the_page_never_replaces_a_trace(weft, tmp_path):
    path = quiet_story().save(tmp_path / "story.txt")
    before = path.read_text()
    weft.run("report", "--html", path, path, status=2)
    assert path.read_text() == before


def test_an_empty_selection_is_not_healthy(weft, lab):
    assert weft.json("report", "--tid", 99999, lab / "sched/perf.data")["healthy"] is None
