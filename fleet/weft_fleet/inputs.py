"""Finding traces under any path that Spark can list, by the rules of src/formats/find.c."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from pyspark.sql import SparkSession

from weft_fleet.executor import FleetError, Trace

# Each takes a file to a folder that is one trace.
MARKERS = [
    re.compile(pattern)
    for pattern in (r"(.*)/metadata$", r"(.*)/kernel/metadata$", r"(.*?)/ust/[up]id/")
]
PERF_MARKER = re.compile(r"(.*)/(data\.0$|kcore_dir/)")


def plain(uri: str) -> str:
    """One spelling for each path: Hadoop writes both file:/a and file:///a."""
    return re.sub(r"^(\w[\w+.-]*):///", r"\1:/", uri).removeprefix("file:")


class Location:
    """A path in any of Hadoop's file systems, which PySpark has no public way to."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        context: Any = spark.sparkContext
        self.path = context._jvm.org.apache.hadoop.fs.Path(path)
        self.system = self.path.getFileSystem(context._jsc.hadoopConfiguration())

    def name(self) -> str:
        return plain(self.system.makeQualified(self.path).toString())

    def matches(self) -> list[str]:
        return [plain(it.getPath().toString()) for it in self.system.globStatus(self.path) or []]

    def exists(self) -> bool:
        return bool(self.system.exists(self.path))

    def children(self) -> list[str]:
        found = self.system.listStatus(self.path) if self.exists() else []
        return [it.getPath().getName() for it in found]

    def make(self) -> None:
        self.system.mkdirs(self.path)

    def remove(self) -> None:
        self.system.delete(self.path, True)


def list_files(spark: SparkSession, inputs: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Each file's size and time. No content is read."""
    frame = spark.read.load(list(inputs), "binaryFile", recursiveFileLookup=True)
    # The frame itself leaves out empty files, which are failures worth listing.
    files = {plain(unquote(uri)): (0, 0) for uri in frame.inputFiles()}
    columns = frame.selectExpr("path", "length", "unix_micros(modificationTime)")
    for path, size, time in columns.collect():
        files[plain(path)] = size, time
    return files


def ancestors(path: str) -> Iterator[str]:
    """From the top, and ending with `path`."""
    yield from (path[: slash.start()] or "/" for slash in re.finditer("/", path))
    yield path


def trace_folders(files: Iterable[str]) -> set[str]:
    files = set(files)
    folders = {found[1] for file in files for it in MARKERS if (found := it.match(file))}
    perf = {found[1] for file in files if (found := PERF_MARKER.match(file))}
    return folders | {folder for folder in perf if f"{folder}/data" in files}


def group(files: dict[str, tuple[int, int]], roots: set[str]) -> list[Trace]:
    """A file belongs to the highest folder under a root that is one trace, or else is one."""
    folders = trace_folders(files)
    members = defaultdict(list)
    for file in sorted(files):
        is_inside = False
        for path in ancestors(file):
            is_inside |= path in roots
            if (is_inside and path in folders) or path == file:
                members[path].append((file, *files[file]))
                break
    return [
        Trace(name, hashlib.sha256(repr(its).encode()).hexdigest()[:16], sum(it[1] for it in its))
        for name, its in members.items()
    ]


def find_traces(
    spark: SparkSession, inputs: Sequence[str], out: str | None
) -> tuple[list[Trace], list[str]]:
    """The traces, and all their files."""
    roots: set[str] = set()
    for pattern in inputs:
        if not (matches := Location(spark, pattern).matches()):
            raise FleetError(f"{pattern}: there is no such file or folder")
        roots.update(matches)
    files = list_files(spark, inputs)
    if out:
        own = Location(spark, out).name() + "/"
        files = {path: it for path, it in files.items() if not path.startswith(own)}
    if not files:
        raise FleetError(f"{inputs[0]}: there is no trace in it")
    return group(files, roots), list(files)
