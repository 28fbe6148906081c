import os
import re

import pytest

from irval.backend_gen.binary.sources import presumed
from irval.opencl.programs.naming import named_source

KERNEL = b"kernel void k(global int *a) {\n    *a = N;\n}\n"


@pytest.fixture
def name(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "k.cl").write_bytes(KERNEL.replace(b"\n", b"\r\n"))
    return lambda text: named_source(text, os.getpid(), tmp_path, ())


@pytest.mark.parametrize("text", [KERNEL, KERNEL + b"\n\nconstant int unique = 0;"])
def test_a_file_with_the_same_lines_gives_its_name(name, tmp_path, text):
    assert name(text) == (tmp_path / "deep" / "k.cl", text)


@pytest.mark.parametrize(
    "text", [KERNEL.replace(b"N", b"M"), b"#define N __LINE__\n" + KERNEL, b"#define A \\\n" + KERNEL]
)
def test_any_other_text_is_left_as_it_is(name, text):
    path, built = name(text)
    assert re.fullmatch(r"program-\w{6}\.cl", str(path))
    assert built == text


def test_a_file_within_the_text_keeps_its_line_numbers(name, tmp_path):
    path, text = name(b"#define N 1\n" + KERNEL + b"void last() {}")
    lines = presumed({path: text}, tmp_path)
    assert lines[str(tmp_path / "deep" / "k.cl")][2] == "    *a = N;"
    assert lines[str(tmp_path / path)][5] == "void last() {}"
