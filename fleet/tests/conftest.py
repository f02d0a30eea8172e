"""A standalone master and two workers on loopback, and a small fleet of traces."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pyspark
import pytest

TOP = Path(__file__).resolve().parents[2]
WEFT = Path(os.environ.get("WEFT", TOP / "build/weft")).resolve()
# These JVMs are short-lived, so most of their time would go on checking and compiling Spark's code.
SMALL_JVM = (
    "-XX:TieredStopAtLevel=1 -XX:CompileThresholdScaling=4 -XX:+UseSerialGC -XX:MetaspaceSize=256m"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
SETTINGS = f"""
spark.ui.enabled false
spark.ui.showConsoleProgress false
spark.master.rest.enabled false
spark.driver.host 127.0.0.1
spark.driver.memory 600m
spark.executor.memory 600m
spark.driver.extraJavaOptions {SMALL_JVM}
spark.executor.extraJavaOptions {SMALL_JVM}
spark.task.maxFailures 3
spark.locality.wait 0
spark.sql.codegen.wholeStage false
"""
# It notes each trace that it is given, and misbehaves where a name asks for that.
STAND_IN = """#!/bin/sh
for last; do :; done
printf '%s\\t%s\\n' "$last" "$PWD" >>{folder}/calls
case $last in
*/pause.dat)
    if mkdir {folder}/paused 2>/dev/null; then
        echo "$PWD" >{folder}/where && mv {folder}/where {folder}/paused/
        while [ -d {folder}/paused ] && [ ! -e {folder}/paused/over ]; do sleep 0.1; done
    fi ;;
*/crash.dat) kill -SEGV $$ ;;
*/poison.dat) kill -KILL $PPID; exit ;;
esac
exec {weft} "$@"
"""


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.processes = {}
        self.url = None

    def start(self, name, kind, *arguments):
        command = ["spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1"]
        with open(self.folder / f"{name}.log", "w") as log:
            self.processes[name] = subprocess.Popen(
                [*command, "--port", "0", "--webui-port", "0", *arguments],
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def master_log(self):
        log = (self.folder / "master.log").read_text()
        assert self.processes["master"].poll() is None, log
        return log

    def workers(self):
        return [name for name in self.processes if name != "master"]

    def worker_in(self, folder):
        """The one whose executor runs there."""
        return Path(folder).relative_to(self.folder).parts[0]

    def kill(self, name):
        """With its executors."""
        process = self.processes.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    it = Cluster(tmp_path_factory.mktemp("cluster"))
    (it.folder / "spark-defaults.conf").write_text(SETTINGS)
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_CONF_DIR=str(it.folder),
        SPARK_LOCAL_DIRS=str(it.folder),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_DAEMON_MEMORY="256m",
        SPARK_DAEMON_JAVA_OPTS=SMALL_JVM,
    )
    try:
        it.start("master", "master.Master")
        it.url = wait_for(lambda: re.search(r"spark://[\d.]+:\d+", it.master_log()))[0]
        for name in ("first", "second"):
            resources = ["--cores", "1", "--memory", "1g", "--work-dir", it.folder / name]
            it.start(name, "worker.Worker", *resources, it.url)
        wait_for(lambda: it.master_log().count("Registering worker") == 2)
        yield it
    finally:
        for name in list(it.processes):
            it.kill(name)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    for name in ("kvm-exits", "two-vcpus", "xen"):
        subprocess.run(["tar", "-C", root, "-xf", TOP / f"tests/data/{name}.tar.zst"], check=True)
    return root


@pytest.fixture
def fleet(lab, tmp_path):
    """Five sound traces, a damaged one, two that give no exits, and two files to pass over."""
    root = tmp_path / "fleet"
    shutil.copytree(lab / "kvm-exits/lttng", root / "a/session")
    shutil.copytree(lab / "kvm-exits/lttng/kernel", root / "b/ctf")
    shutil.copy(lab / "kvm-exits/perf.data", root / "a/odd name 100%.data")
    shutil.copy(lab / "kvm-exits/perf.data", root / "a/.being-written")
    shutil.copy(lab / "kvm-exits/README.md", root)
    shutil.copy(lab / "xen/all-classes/trace.xen.zst", root)
    shutil.copy(lab / "two-vcpus/host.dat", root / "b")
    shutil.copy(lab / "two-vcpus/guest.dat", root / "b")
    (root / "b/cut.dat").write_bytes((lab / "two-vcpus/host.dat").read_bytes()[:-50_000])
    (root / "b/empty.data").touch()
    return root


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "weft"
        self.path.write_text(STAND_IN.format(folder=folder, weft=WEFT))
        self.path.chmod(0o755)

    def calls(self):
        """Each trace that it was given, and the folder in which it ran."""
        return [line.split("\t") for line in (self.folder / "calls").read_text().splitlines()]

    def take_calls(self, root):
        """The traces under `root` that were read since the last time."""
        paths = [path for path, _ in self.calls() if path.startswith(f"{root}/")]
        (self.folder / "calls").unlink()
        return {os.path.relpath(path, root) for path in paths}


@pytest.fixture
def stand_in(tmp_path):
    return StandIn(tmp_path)
