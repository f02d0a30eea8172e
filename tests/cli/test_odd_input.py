"""Kinds of fault that fuzzing has found. Most show only under the sanitizers: make sanitize."""

import pytest
import tracedat_file as dat
from story import Story


@pytest.mark.parametrize("declaration", ["x", "*x", "int x[", "int (x", "__attribute__((", "a.b c"])
def test_a_declaration_that_no_kernel_writes(weft, tmp_path, declaration):
    file = dat.TraceDat()
    file.formats.append(dat.event_format("odd", 101, [(declaration, 8, 4, 1)]))
    (tmp_path / "trace").write_bytes(file.version_6())
    assert "the format of odd is left out" in weft.run("info", tmp_path / "trace", status=3).err


def test_a_histogram_of_nothing(weft, tmp_path):
    story = Story()
    story.switch(0, 0, 1)
    story.switch(5, 0, 0)
    assert "task1" in weft.run("sched", "--hist", story.save(tmp_path / "trace")).out
