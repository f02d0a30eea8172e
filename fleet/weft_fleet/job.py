"""What analyses and exports share: spreading the traces, and remembering which are done."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark import RDD, cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from weft_fleet import executor
from weft_fleet.executor import FleetError, Task, Trace
from weft_fleet.inputs import Location, find_traces
from weft_fleet.permissions import make_no_more_readable

OUTCOME_SCHEMA = (
    "trace string, stamp string, status string, is_final boolean, machine string, message string,"
    "partial string, result string"
)
TASKS_PER_CORE = 2
TRACES_PER_TASK = 100
TRACES_PER_CORE_IN_BATCH = 1000

cloudpickle.register_pickle_by_value(executor)  # type: ignore[no-untyped-call]
log = logging.getLogger("weft-fleet")


@dataclass(frozen=True)
class Settings:
    weft: str = "weft"  # On the executors.
    timeout: float = 600  # Seconds to copy one trace, and as many to read it.
    batch: int | None = None  # Traces between two records of progress.


@dataclass(frozen=True)
class Summary:
    statuses: Counter[str]  # How many traces are "done", "damaged", "failed" and so on.
    reused: int  # Those that an earlier run had done.

    @property
    def used(self) -> int:
        return self.statuses["done"] + self.statuses["damaged"]

    @property
    def faults(self) -> int:
        return self.statuses.total() - self.statuses["done"] - self.statuses["skipped"]


def hadoop_settings(spark: SparkSession) -> dict[str, str]:
    """Those given to Spark. Executors have their own configuration files."""
    prefix = "spark.hadoop."
    given = spark.sparkContext.getConf().getAll()
    return {key.removeprefix(prefix): value for key, value in given if key.startswith(prefix)}


class Job:
    """One command over some traces. OUT/outcomes has a row for each trace in each batch."""

    def __init__(
        self,
        spark: SparkSession,
        command: Sequence[str],
        inputs: Sequence[str],
        out: str | None,
        settings: Settings,
    ) -> None:
        self.spark = spark
        self.out = out
        self.settings = settings
        self.terms = json.dumps(list(command))
        configuration = spark.sparkContext.getConf()
        self.task = Task(
            settings.weft,
            list(command),
            settings.timeout,
            int(configuration.get("spark.task.maxFailures", "4")),
            hadoop_settings(spark),
            configuration.get("spark.executor.extraClassPath", ""),
        )
        inputs = [inputs] if isinstance(inputs, str) else inputs
        self.traces, self.files = find_traces(spark, inputs, out)
        self.batch_of: dict[str, int] = {}  # By trace, where its outcome is.
        self.unsaved: list[DataFrame] = []
        self.reused = 0

    def check(self, *options: str) -> None:
        command = [self.task.weft, *self.task.command, *options]
        tried = self.spark.sparkContext.parallelize([command], 1).map(executor.check)
        ((status, message),) = tried.collect()
        if status:
            raise FleetError(message, status)

    def stored(self) -> DataFrame:
        schema = f"{OUTCOME_SCHEMA}, terms string, batch long"
        return self.spark.read.schema(schema).parquet(f"{self.out}/outcomes")

    def recall(self) -> set[int]:
        """Finds what is done. Returns the batches that also have results of no use now."""
        if not self.out:
            return set()
        present = Location(self.spark, self.out).children()
        if present and "outcomes" not in present:
            raise FleetError(f"{self.out} has other things in it; name a new folder", 2)
        make_no_more_readable(self.spark, self.out, self.files)
        if not present:
            Location(self.spark, f"{self.out}/outcomes").make()
            return set()
        stamps = {trace.name: trace.stamp for trace in self.traces}
        stale, otherwise = set(), set()
        known = self.stored().where("is_final").select("trace", "stamp", "terms", "batch")
        for name, stamp, terms, batch in sorted(known.collect(), key=lambda row: row.batch):
            if terms == self.terms and stamps.get(name) == stamp:
                self.batch_of[name] = batch
            else:
                stale.add(batch)
            if terms != self.terms and name in stamps:
                otherwise.add(name)
        if again := len(otherwise - self.batch_of.keys()):
            log.info("%d traces were done with other options, and are read again", again)
        return stale

    def batches(self) -> Iterator[tuple[int, "RDD[Trace]"]]:
        """What is left to do. Each task gets its share of the large traces."""
        context = self.spark.sparkContext
        left = [trace for trace in self.traces if trace.name not in self.batch_of]
        self.reused = len(self.traces) - len(left)
        log.info("%d traces, of which %d are done already", len(self.traces), self.reused)
        while left:
            cores = context.defaultParallelism
            size = self.settings.batch or TRACES_PER_CORE_IN_BATCH * cores
            now, left = sorted(left[:size], key=lambda trace: -trace.size), left[size:]
            tasks = min(len(now), max(TASKS_PER_CORE * cores, len(now) // TRACES_PER_TASK))
            shares = context.parallelize([now[first::tasks] for first in range(tasks)], tasks)
            batch = time.time_ns()
            self.batch_of.update((trace.name, batch) for trace in now)
            yield batch, shares.flatMap(lambda share: share)

    def record(self, batch: int, outcomes: DataFrame) -> None:
        labels = {"terms": sql.lit(self.terms), "batch": sql.lit(batch)}
        if self.out:
            outcomes.withColumns(labels).write.parquet(f"{self.out}/outcomes", mode="append")
        else:
            self.unsaved.append(outcomes.withColumns(labels).cache())

    def outcomes(self) -> DataFrame:
        """One for each of the traces."""
        frame = self.stored() if self.out else self.unsaved[0]
        for other in self.unsaved[1:]:
            frame = frame.union(other)
        wanted = self.frame(list(self.batch_of.items()), "trace string, batch long")
        return frame.join(sql.broadcast(wanted), ["trace", "batch"]).cache()

    def frame(self, rows: Sequence[tuple[object, ...]], schema: str) -> DataFrame:
        return self.spark.createDataFrame(self.spark.sparkContext.parallelize(rows, 1), schema)

    def summarize(self, outcomes: DataFrame) -> Summary:
        statuses = Counter(row.status for row in outcomes.select("status").collect())
        return Summary(statuses, self.reused)

    def save(self, name: str, table: DataFrame) -> DataFrame:
        if not self.out:
            return table
        table.write.parquet(f"{self.out}/{name}", mode="overwrite")
        return self.spark.read.schema(table.schema).parquet(f"{self.out}/{name}")

    def failures(self, outcomes: DataFrame) -> DataFrame:
        faulty = outcomes.where("status not in ('done', 'skipped')")
        return self.save("failures", faulty.select("trace", "machine", "status", "message"))
