"""What runs on the executors.

This module is sent with each task, so that they need only weft. It must not import the others.
"""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkFiles, TaskContext

USAGE = 2
DAMAGED = 3
# weft's own --timeout comes first, unless weft itself is stuck.
GRACE_SECONDS = 10
CHUNK_BYTES = 1 << 20


class FleetError(Exception):
    """The job cannot go on. `status` is the command's exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Trace(NamedTuple):
    name: str  # A plain path if it is local, and otherwise a URI.
    stamp: str  # Changes when any of its files does.
    size: int


class Outcome(NamedTuple):
    trace: str
    stamp: str
    status: str
    is_final: bool  # Another attempt would end the same way.
    machine: str | None = None
    message: str | None = None
    partial: str | None = None
    result: str | None = None  # What weft combine --json makes of the partial.


@dataclass(frozen=True)
class Task:
    weft: str
    command: Sequence[str]  # The analysis and its options.
    timeout: float
    attempts: int
    hadoop: dict[str, str]
    classpath: str


class GivenUpError(Exception):
    """One trace is lost, for a reason that may pass."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status

    def outcome(self, trace: Trace) -> Outcome:
        return Outcome(trace.name, trace.stamp, self.status, False, message=str(self))


def run(
    command: Sequence[str], output: IO[bytes], timeout: float | None, source: str = ""
) -> tuple[int, str]:
    """Returns the exit status and the messages, with `output` rewound."""
    with tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as given:
        given.write(source.encode())
        given.seek(0)
        process = subprocess.Popen(command, stdin=given, stdout=output, stderr=errors)
        # wait() with a timeout polls, which would cost more than a small trace does.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        waiter.join(timeout)
        if waiter.is_alive():
            process.kill()
            raise GivenUpError("timed out", f"weft was not done after {timeout:g} s")
        errors.seek(0)
        messages = errors.read().decode(errors="replace")
    if process.returncode < 0:
        name = signal.Signals(-process.returncode).name
        raise GivenUpError("crashed", f"weft was ended by {name}")
    output.seek(0)
    return process.returncode, messages.removeprefix("weft: ").strip()


def capture(command: Sequence[str], timeout: float | None, source: str = "") -> str:
    """For commands that write a result even when traces failed."""
    with tempfile.TemporaryFile() as output:
        status, messages = run(command, output, timeout, source)
        text = output.read().decode(errors="replace")
    if not text:
        raise GivenUpError("crashed", messages or f"weft ended with status {status}")
    return text


def check(command: Sequence[str]) -> tuple[int, str]:
    """Tries the options on no trace, so that a slip does not fail each of thousands."""
    try:
        with tempfile.TemporaryFile() as output:
            status, messages = run([*command, os.devnull], output, None)
    except OSError as error:
        return 1, f"the executors cannot run {command[0]}: {error.strerror}; give --weft"
    return (USAGE, messages) if status == USAGE else (0, "")


class Copier:
    """Brings traces to the local disk, by the file systems of Hadoop that Spark itself has.

    Python on an executor cannot reach its JVM, so the first remote trace starts a small one.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.process: subprocess.Popen[bytes] | None = None
        self.java: Any = None
        self.configuration: Any = None

    def start(self) -> None:
        home = os.environ.get("SPARK_HOME")
        jars = Path(home, "jars") if home else Path("__spark_libs__")  # Where YARN puts them.
        inherited = ("HADOOP_CONF_DIR", "SPARK_DIST_CLASSPATH", "CLASSPATH")
        classpath = [f"{jars}/*", f"{SparkFiles.getRootDirectory()}/*", self.task.classpath]
        classpath += [os.environ.get(name, "") for name in inherited]
        port, token, self.process = launch_gateway(
            jarpath=str(next(jars.glob("py4j*.jar"), "")),
            classpath=os.pathsep.join(filter(None, classpath)),
            javaopts=["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
            java_path=None,  # By JAVA_HOME.
            die_on_exit=True,
            enable_auth=True,
            return_proc=True,
        )
        parameters = GatewayParameters(port=port, auth_token=token)
        self.java = JavaGateway(gateway_parameters=parameters).jvm
        self.configuration = self.java.org.apache.hadoop.conf.Configuration()
        for key, value in self.task.hadoop.items():
            self.configuration.set(key, value)

    def close(self) -> None:
        if self.process:
            self.process.kill()
        self.process = None

    def copy(self, uri: str, target: Path) -> None:
        if not self.process:
            self.start()
        timer = threading.Timer(self.task.timeout, self.close)
        timer.start()
        try:
            path = self.java.org.apache.hadoop.fs.Path
            system = path(uri).getFileSystem(self.configuration)
            system.copyToLocalFile(False, path(uri), path(f"file:{target}"), True)
        except Py4JJavaError as error:
            cause = error.java_exception.toString().splitlines()[0]
            raise GivenUpError("failed", f"it could not be copied: {cause}") from error
        except Py4JError as error:
            status = "crashed" if self.process else "timed out"
            self.close()
            raise GivenUpError(status, "it could not be copied") from error
        finally:
            timer.cancel()

    @contextlib.contextmanager
    def local(self, trace: Trace) -> Iterator[str]:
        if trace.name.startswith("/"):
            yield trace.name
            return
        with tempfile.TemporaryDirectory(prefix="weft-") as folder:
            target = Path(folder, trace.name.rpartition("/")[2] or "trace")
            self.copy(trace.name, target)
            yield str(target)


def check_attempt(task: Task) -> None:
    """One more death of this task would end the whole job."""
    context = TaskContext.get()
    attempt = context.attemptNumber() if context else 0
    if attempt and attempt >= task.attempts - 1:
        raise GivenUpError("crashed", f"the task that had it among its traces died {attempt} times")


def read_partial(task: Task, trace: Trace, path: str, command: Sequence[str]) -> Outcome:
    own = ["--each", "--partial", "--timeout", f"{task.timeout:f}s", "--trace-name", trace.name]
    partial = capture([task.weft, *command, *own, path], task.timeout + GRACE_SECONDS)
    partial = partial.replace(json.dumps(path)[1:-1], json.dumps(trace.name)[1:-1])
    record = json.loads(partial.split("\n", 2)[1])
    status = record["status"]
    is_final = status in ("done", "damaged", "skipped")
    machine, message = record.get("machine"), record.get("message")
    # One that could be opened, but lacks the events, will lack them next time too.
    is_final |= status == "failed" and machine is not None
    return Outcome(trace.name, trace.stamp, status, is_final, machine, message, partial)


def analyze(task: Task, traces: Iterable[Trace]) -> Iterator[Outcome]:
    with contextlib.closing(Copier(task)) as copier:
        for trace in traces:
            try:
                check_attempt(task)
                with copier.local(trace) as path:
                    outcome = read_partial(task, trace, path, task.command)
                combine = [task.weft, "combine", "--json", "-"]
                result = capture(combine, task.timeout + GRACE_SECONDS, outcome.partial or "")
                yield outcome._replace(result=result)
            except GivenUpError as error:
                yield error.outcome(trace)


def combine(weft: str, partials: Iterable[str], *ways: Sequence[str]) -> list[str]:
    """The output of weft combine with each of `ways` as its options; none without partials."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="weft-") as file:
        file.writelines(partials)
        file.flush()
        return [capture([weft, "combine", *way, file.name], None) for way in ways if file.tell()]


def print_events(task: Task, trace: Trace, path: str, output: IO[bytes]) -> Outcome:
    status, messages = run([task.weft, *task.command, "--json", path], output, task.timeout)
    if status in (0, DAMAGED):
        damage = messages.rpartition("damaged: ")[2].partition("\n")[0].replace(path, trace.name)
        machine = json.loads(output.readline() or "{}").get("machine")
        output.seek(0)
        if status:
            return Outcome(trace.name, trace.stamp, "damaged", True, machine, damage)
        return Outcome(trace.name, trace.stamp, "done", True, machine)
    # weft knows whether it is a trace at all.
    outcome = read_partial(task, trace, path, ["info"])._replace(partial=None)
    if outcome.status == "skipped":
        return outcome
    return outcome._replace(status="failed", message=messages.replace(path, trace.name))


def events(task: Task, traces: Iterable[Trace]) -> Iterator[tuple[str, str] | Outcome]:
    """For each trace, chunks of its JSON Lines, if it could be read to its end, and its outcome."""
    with contextlib.closing(Copier(task)) as copier:
        for trace in traces:
            with tempfile.TemporaryFile() as output:
                try:
                    check_attempt(task)
                    with copier.local(trace) as path:
                        outcome = print_events(task, trace, path, output)
                except GivenUpError as error:
                    outcome = error.outcome(trace)
                while outcome.status in ("done", "damaged") and (chunk := output.read(CHUNK_BYTES)):
                    yield trace.name, (chunk + output.readline()).decode().rstrip("\n")
            yield outcome
