from pathlib import Path

import pytest

from irval.opencl.programs.options import build_options


@pytest.mark.parametrize(
    ("text", "macros"),
    [
        (r"-DA='a' -D B='\n' -DC=' '", {"A": "'a'", "B": r"'\n'", "C": "' '"}),
        ("'-DA=1 + 2' '-DB=3'", {"A": "1 + 2", "B": "3"}),
        (r'''-DA=\"text\" -DB="'b' + 1"''', {"A": '"text"', "B": "'b' + 1"}),
        ("-DA -DB -U A -UB", {"A": None, "B": None}),
    ],
)
def test_a_hosts_macros(text, macros):
    assert dict(build_options(text, Path()).macros) == macros
