"""What the tests of libweft-tracer share."""

import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from conftest import TOP

SOURCE = Path(__file__).with_name("traced.c")
LIBRARY = [
    *(path for path in (TOP / "tracer").glob("*.c") if path.name != "functions.c"),
    *(path for path in (TOP / "src/formats/tracer").glob("*.c") if path.name != "traces.c"),
]
COUNT = re.compile(r'test:count: .*worker = (\d+), seq = (\d+), pad = "(\d*)"')


class Builder:
    """Compiles against the libraries beside the command, with the sanitizers that they have."""

    def __init__(self, weft, folder):
        self.libraries = weft.path.parent / "tracer"
        self.folder = folder
        is_sanitized = b"libasan" in (self.libraries / "libweft-tracer.so").read_bytes()
        self.sanitizers = ["-fsanitize=address,undefined"] if is_sanitized else []

    def compile(self, name, *words, compiler="gcc"):
        path = self.folder / name
        common = ["-D_GNU_SOURCE", "-g", "-O1", "-pthread", f"-I{TOP}/include", "-o", path]
        subprocess.run([compiler, *common, *words], check=True)
        return path

    def shared(self, name, *words, source=SOURCE, compiler="gcc"):
        link = [f"-L{self.libraries}", f"-Wl,-rpath,{self.libraries}", "-lweft-tracer"]
        return self.compile(name, *self.sanitizers, source, *words, *link, compiler=compiler)

    def static(self, name, *words):
        return self.compile(
            name, *self.sanitizers, SOURCE, *words, self.libraries / "libweft-tracer.a"
        )


@pytest.fixture(scope="session")
def builder(weft, tmp_path_factory):
    return Builder(weft, tmp_path_factory.mktemp("traced"))


@pytest.fixture(scope="session")
def traced(builder):
    return builder.shared("traced")


@pytest.fixture(scope="session")
def plugin(builder):
    return builder.shared("plugin.so", "-DPLUGIN", "-shared", "-fPIC", "-finstrument-functions")


@pytest.fixture(scope="session")
def instrumented(builder):
    return builder.shared("instrumented", "-finstrument-functions", "-lweft-tracer-functions")


def trace(folder, *command, status=0, cwd=None, **variables):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, "WEFT_TRACE": str(folder), **variables},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        cwd=cwd,
    )
    assert done.returncode == status, done.stderr
    return done


def sequences(text):
    """Each worker's numbers, in the order printed. Checks that no event is torn."""
    found = defaultdict(list)
    for worker, seq, pad in COUNT.findall(text):
        # babeltrace2 2.0 shows an empty string with the value of an earlier event.
        assert pad == "0123456789"[int(seq) % 11 :] or int(seq) % 11 == 10
        found[int(worker)].append(int(seq))
    return found


def whole(workers, events):
    return {worker: list(range(events)) for worker in range(workers)}


def ask(process, line):
    """Gives `traced obey` a command. Returns whether its events are on."""
    process.stdin.write(line + "\n")
    process.stdin.flush()
    return process.stdout.readline().strip()
