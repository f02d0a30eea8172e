"""Weft's analyses over thousands of traces, on Apache Spark.

Spark lists the traces and spreads them. All arithmetic is weft's, which runs on the executors.
"""

from weft_fleet.analysis import Analysis, analyze
from weft_fleet.events import Events, export_events
from weft_fleet.executor import FleetError
from weft_fleet.job import Settings, Summary

__all__ = ["Analysis", "Events", "FleetError", "Settings", "Summary", "analyze", "export_events"]
