"""Names for the addresses in perf.data, and when they must be withheld."""

import re
import shutil
import subprocess
from collections import Counter

import perf_file as pf
import pytest
from perf_file import PerfFile

BASE = 0x5555_0000_0000
TEXT = 0xFFFF_FFFF_8100_0000
MODULE = 0xFFFF_FFFF_C000_0000


class Program:
    """A program of one function, whose addresses are its offsets in the file."""

    def __init__(self, folder, function):
        self.path = folder / f"{function}-program"
        self.build_id = function.encode().ljust(20, b"+")
        source = (
            f"static int {function}(void) {{ return 1; }} int main() {{ return {function}(); }}"
        )
        flags = ["-pie", "-fPIE", f"-Wl,--build-id=0x{self.build_id.hex()}"]
        subprocess.run(
            ["cc", *flags, "-xc", "-", "-o", self.path], input=source.encode(), check=True
        )
        listing = subprocess.run(["nm", self.path], capture_output=True, text=True, check=True)
        self.address = BASE + int(re.search(rf"(\w+) t {function}", listing.stdout)[1], 16)

    def map(self, file, time, pid=10, path=None):
        file.map(time, pid, BASE, 1 << 20, 0, path or self.path)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return Program(folder, "alpha"), Program(folder, "omega")


def functions(weft, *args):
    """The name of each sample's address, or None."""
    return [event.get("labels", {}).get("ip") for event in weft.events(*args)]


@pytest.mark.parametrize("given", ["ticker.elf", "."])
def test_the_profile_is_that_of_perf_report(weft, lab, given):
    folder = lab / "formats/perf"
    events = weft.events("--symbols", folder / given, folder / "callchain.data")
    chains = [event.get("labels", {}).get("callchain", []) for event in events]
    counts = Counter(name for chain in chains for name in {str(it).split("+")[0] for it in chain})
    report = (lab / "formats/ref/perf/callchain.report.txt").read_text()
    for function in "main", "burn", "heavy", "light":
        share = float(re.search(rf"^ +([\d.]+)%.*\] {function}$", report, re.M)[1])
        assert counts[function] == round(share * len(events) / 100) > 0


def test_the_recorded_path_needs_the_recorded_build_id(weft, tmp_path, programs):
    alpha, omega = programs
    for build_id, name in (alpha.build_id, "alpha+0x1"), (omega.build_id, None), (b"", None):
        file = PerfFile()
        file.build_id(alpha.path, build_id)
        alpha.map(file, 1)
        file.sample(2, ip=alpha.address + 1)
        assert functions(weft, file.save(tmp_path)) == [name]


def test_a_named_file_is_trusted_unless_its_build_id_differs(weft, tmp_path, programs):
    alpha, omega = programs
    file = PerfFile()
    alpha.map(file, 1, path="/gone/alpha-program")
    file.sample(2, ip=alpha.address)
    assert functions(weft, "--symbols", alpha.path, file.save(tmp_path)) == ["alpha"]
    assert functions(weft, "--symbols", omega.path, file.save(tmp_path)) == [None]
    file.build_id("/gone/alpha-program", omega.build_id)
    assert functions(weft, "--symbols", alpha.path, file.save(tmp_path)) == [None]


def test_a_stripped_program_and_its_debug_file(weft, tmp_path, programs):
    alpha, _ = programs
    stripped = shutil.copy(alpha.path, tmp_path / "stripped")
    name = alpha.build_id.hex()
    debug = tmp_path / "store/.build-id" / name[:2] / f"{name[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", stripped, debug], check=True)
    subprocess.run(["strip", stripped], check=True)
    file = PerfFile()
    file.build_id(stripped, alpha.build_id)
    alpha.map(file, 1, path=stripped)
    file.sample(2, ip=alpha.address)
    assert functions(weft, file.save(tmp_path)) == [None]
    assert functions(weft, "--symbols", tmp_path / "store", file.save(tmp_path)) == ["alpha"]


def test_maps_follow_fork_and_exec_on_any_timeline(weft, tmp_path, programs):
    alpha, omega = programs
    file = PerfFile()
    for program in programs:
        file.build_id(program.path, program.build_id)
    alpha.map(file, 10)
    file.fork(20, 11, 10)
    file.sample(30, tid=11, ip=alpha.address)
    file.comm(40, 11, "omega", is_exec=True)
    file.sample(50, tid=11, ip=alpha.address)
    omega.map(file, 60, pid=11)
    file.sample(70, tid=11, ip=omega.address)
    file.sample(80, tid=10, ip=alpha.address)
    file.sample(90, tid=10, ip=alpha.address, misc=pf.GUEST_KERNEL)
    expected = ["alpha", None, "omega", "alpha", None]
    assert functions(weft, file.save(tmp_path)) == expected

    other = PerfFile()
    other.sample(1)
    both = [other.save(tmp_path, "other.data"), tmp_path / "perf.data", "--offset", "perf.data=5s"]
    assert functions(weft, *both) == [None, *expected]
    weft.run("merge", "-o", tmp_path / "merged", *both)
    assert functions(weft, tmp_path / "merged") == [None, *expected]


@pytest.mark.parametrize(("slide", "in_module"), [(0, "module_work+0x4"), (0x200000, None)])
def test_kallsyms_of_this_boot_or_another(weft, tmp_path, slide, in_module):
    file = PerfFile()
    file.map(0, -1, TEXT, 0x100000, TEXT, "[kernel.kallsyms]_text")
    file.map(0, -1, MODULE, 0x1000, 0, "/lib/modules/my-module.ko")
    file.sample(1, ip=TEXT + 0x108, misc=pf.KERNEL)
    file.sample(2, ip=MODULE + 4, misc=pf.KERNEL)
    kallsyms = tmp_path / "symbols.txt"
    kallsyms.write_text(
        f"{TEXT + slide:x} T _text\n"
        f"{TEXT + slide + 0x100:x} t kernel_work\n"
        f"{MODULE:x} t module_work\t[my_module]\n"
    )
    path = file.save(tmp_path)
    assert functions(weft, "--symbols", kallsyms, path) == ["kernel_work+0x8", in_module]
    assert functions(weft, path) == [None, None]
