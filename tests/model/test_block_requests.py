"""Pairing the events of block requests, where they overlap or some are missing."""

from story import US, Story

END = 10_000_000


class Disk(Story):
    def __init__(self):
        super().__init__()
        self.events = []

    def request(self, begin, end, sector=0, sectors=0, rwbs="FF", cpu=0, written=None):
        """A time of None is an event that was not recorded."""
        if begin is not None:
            text = f"issue: 8,16 {rwbs} {sectors * 512} () {sector} + {sectors} [dd]"
            self.events.append((begin, cpu, text))
        if end is not None:
            text = f"complete: 8,16 {rwbs} () {written or sector} + {sectors} [0]"
            self.events.append((end, cpu, text))

    def io(self, weft, tmp_path):
        """The durations in microseconds, and the result."""
        for us, cpu, text in sorted(self.events):
            self.event(us, cpu, f"block_rq_{text}")
        self.event(END, 0, "tick: n=1")
        result = weft.json("io", "--threshold", "1ns", self.save(tmp_path / "disk.txt"))
        return [it["duration_ns"] // US for it in result["slow"]], result


def test_flushes_that_overlap_without_a_break(weft, tmp_path):
    disk = Disk()
    for cpu, length in enumerate([90, 97, 30]):
        for i in range(50):
            disk.request(100 * i + 33 * cpu, 100 * i + 33 * cpu + length, cpu=cpu)
    assert sorted(disk.io(weft, tmp_path)[0]) == [30] * 50 + [90] * 50 + [97] * 50


def test_appends_to_two_zones(weft, tmp_path):
    disk = Disk()
    for zone, length in (0x80000, 250), (0x100000, 40):
        for i in range(50):
            disk.request(100 * i, 100 * i + length, zone, 8, "ZAS", written=zone + 8 * i)
    durations, result = disk.io(weft, tmp_path)
    assert sorted(durations) == [40] * 50 + [250] * 50
    assert "unfinished" not in result


def test_two_readers_of_one_block_are_both_counted(weft, tmp_path):
    disk = Disk()
    disk.request(0, 500, 64, 8, "R")
    disk.request(490, 800, 64, 8, "R")
    assert disk.io(weft, tmp_path)[0] == [500, 310]


def test_a_missed_completion_does_not_lengthen_the_next_request(weft, tmp_path):
    for shape in {}, {"sector": 64, "sectors": 8, "rwbs": "W"}:
        disk = Disk()
        disk.request(0, None, **shape)
        for i in range(100):
            disk.request(500_000 + 1000 * i, 500_050 + 1000 * i, **shape)
        durations, result = disk.io(weft, tmp_path)
        assert set(durations) == {50} and len(durations) > 80
        assert "unfinished" not in result


def test_many_missing_completions_are_no_hang(weft, tmp_path):
    disk = Disk()
    for i in range(60):
        disk.request(1000 * i, 1000 * i + 50 if i % 3 else None, 8 * i, 8, "W")
    durations, result = disk.io(weft, tmp_path)
    assert durations == [50] * 40
    assert "unfinished" not in result
    assert "told apart: 20" in weft.run("io", tmp_path / "disk.txt").out


def test_a_completion_of_an_unseen_issue_is_not_paired_with_an_old_one(weft, tmp_path):
    disk = Disk()
    for i in range(60):
        disk.request(1000 * i if i % 2 else None, 1000 * i + 50, 8 * i, 8, "W")
    disk.request(100_000, None, 4096, 8, "W")
    disk.request(None, 900_000, 4096, 8, "W")
    assert set(disk.io(weft, tmp_path)[0]) == {50}


def test_a_flush_whose_kernel_records_no_completion_is_no_hang(weft, tmp_path):
    disk = Disk()
    disk.request(0, None)
    disk.request(100, 150, 8, 8, "W")
    assert "unfinished" not in disk.io(weft, tmp_path)[1]


def test_real_hangs_are_still_listed(weft, tmp_path):
    """One lost request on CPU 0, and the whole hardware queue of CPU 1."""
    disk = Disk()
    for i in range(60):
        disk.request(1000 * i, None if i == 5 else 1000 * i + 50, 8 * i, 8, "W")
        disk.request(1000 * i, None if i >= 30 else 1000 * i + 50, 4096 + 8 * i, 8, "W", cpu=1)
    assert len(disk.io(weft, tmp_path)[1]["unfinished"]) == 31


def test_top_takes_a_held_request_by_the_cpu_that_completed_it(weft, tmp_path):
    disk = Disk()
    disk.request(0, 500, 64, 8, "R", cpu=0)
    disk.request(490, 800, 64, 8, "R", cpu=1)
    disk.io(weft, tmp_path)
    [trace] = tmp_path.iterdir()
    for cpu, length in enumerate([500, 310]):
        [row] = weft.json("top", trace, "--interval", "20s", "--cpu", cpu)["disks"]
        assert (row["requests"], row["total_ns"]) == (1, length * 1000)
