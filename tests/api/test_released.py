"""Nothing that was released may go. The lists are in tests/released."""

import re
import runpy

import pytest
from conftest import TOP

surface = runpy.run_path(TOP / "tests/released/surface.py")


@pytest.mark.parametrize("name", surface["LISTS"])
def test_all_that_was_released_is_still_there(weft, lab, name):
    released = surface["released"](name)
    assert released
    assert sorted(released - set(surface["LISTS"][name](weft.path.parent, lab))) == []


def test_the_libraries_export_what_the_headers_declare(weft, lab):
    declared = "\n".join(surface["declarations"](weft.path.parent, lab))
    exported = "\n".join(surface["symbols"](weft.path.parent, lab))
    functions = set(re.findall(r"^(?!struct \w+:).*?(weft_\w+) \(", declared, re.MULTILINE))
    assert functions == set(re.findall(r"(weft_\w+)@", exported)) - {"weft_tracer_printf_event"}
