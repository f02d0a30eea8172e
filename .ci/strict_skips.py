"""A pytest plugin that fails a skipped test, unless allowed-skips lists it with its reason."""

from collections.abc import Generator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest

LINES = (Path(__file__).parent / "allowed-skips").read_text().splitlines()
ALLOWED = [line.split(" ", 1) for line in LINES if line and not line.startswith("#")]


def judge(report: Any) -> None:
    if not report.skipped:
        return
    # An expected failure is reported as a skip too, and keeps its reason elsewhere.
    reason = vars(report).pop("wasxfail", None)
    if reason is None:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    test = report.nodeid.split("[")[0].rpartition("/")[2]
    if not any(fnmatchcase(test, pattern) and reason == given for pattern, given in ALLOWED):
        report.outcome = "failed"
        report.longrepr = (
            f"It was skipped, and .ci/allowed-skips has no line for that:\n{test} {reason}"
        )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    judge((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    judge((yield).get_result())
