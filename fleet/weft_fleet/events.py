"""The events of every trace, as Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pyspark import RDD, AccumulatorParam
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from weft_fleet import executor
from weft_fleet.executor import Outcome, Trace
from weft_fleet.inputs import Location
from weft_fleet.job import OUTCOME_SCHEMA, Job, Settings, Summary

# Events differ in their fields, so those stay JSON.
EVENT_SCHEMA = (
    "machine string, time_ns long, cpu long, tid long, comm string, name string, fields string"
)


@dataclass(frozen=True)
class Events:
    events: DataFrame
    failures: DataFrame
    summary: Summary


class ByTrace(AccumulatorParam[dict[str, Outcome]]):
    """A task that is run twice reports twice, and this keeps one."""

    def zero(self, value: dict[str, Outcome]) -> dict[str, Outcome]:
        return {}

    def addInPlace(  # noqa: N802
        self, value1: dict[str, Outcome], value2: dict[str, Outcome]
    ) -> dict[str, Outcome]:
        value1.update(value2)
        return value1


def export_batch(job: Job, batch: int, traces: "RDD[Trace]") -> None:
    task = job.task
    outcomes = job.spark.sparkContext.accumulator({}, ByTrace())

    def read(share: Iterable[Trace]) -> Iterator[tuple[str, str]]:
        for item in executor.events(task, share):
            if isinstance(item, Outcome):
                outcomes.add({item.trace: item})
            else:
                yield item

    chunks = job.spark.createDataFrame(traces.mapPartitions(read), "trace string, lines string")
    lines = chunks.select("trace", sql.explode(sql.split("lines", "\n")).alias("line"))
    events = lines.select("trace", sql.from_json("line", EVENT_SCHEMA).alias("it"))
    events.select("trace", "it.*").write.parquet(f"{job.out}/events/batch={batch}")
    job.record(batch, job.frame([tuple(it) for it in outcomes.value.values()], OUTCOME_SCHEMA))


def drop_stale_batches(job: Job, stale: set[int]) -> None:
    """Parquet cannot be changed, so the other traces of such a batch are exported again."""
    folder = f"{job.out}/events"
    present = set(Location(job.spark, folder).children())
    job.batch_of = {
        name: batch
        for name, batch in job.batch_of.items()
        if batch not in stale and f"batch={batch}" in present
    }
    for name in present - {f"batch={batch}" for batch in job.batch_of.values()}:
        Location(job.spark, f"{folder}/{name}").remove()


def export_events(
    spark: SparkSession,
    inputs: Sequence[str],
    out: str,
    *,
    options: Sequence[str] = (),
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
) -> Events:
    """Writes what `weft print OPTIONS` gives for each trace to OUT/events, unless it is there."""
    job = Job(spark, ["print", *options], inputs, out, settings)
    job.check("--json")
    drop_stale_batches(job, job.recall())
    for batch, traces in job.batches():
        export_batch(job, batch, traces)
    outcomes = job.outcomes()
    events = spark.read.schema(f"trace string, {EVENT_SCHEMA}").parquet(f"{out}/events")
    exported = Events(events.drop("batch"), job.failures(outcomes), job.summarize(outcomes))
    outcomes.unpersist()
    return exported
