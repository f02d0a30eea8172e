"""The plugin with which .ci/run fails a skipped test."""

import os
import re
import shutil
import subprocess
import sys

from conftest import TOP

TESTS = """
import pytest

def test_listed(): pytest.skip("no such device")
def test_for_another_reason(): pytest.skip("too slow")
def test_unlisted(): pytest.skip("no such device")
@pytest.mark.skipif(True, reason="marked")
def test_marked(): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
"""


def test_only_a_listed_skip_passes(tmp_path):
    shutil.copy(TOP / ".ci/strict_skips.py", tmp_path)
    (tmp_path / "allowed-skips").write_text(
        "test_a.py::test_listed no such device\ntest_a.py::test_for_* no such device\n"
    )
    (tmp_path / "test_a.py").write_text(TESTS)
    (tmp_path / "test_b.py").write_text("import pytest\npytest.importorskip('absent')\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTEST_PLUGINS": "strict_skips"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert re.search(r"^3 failed, 1 skipped, 2 errors ", done.stdout, re.M), done.stdout
