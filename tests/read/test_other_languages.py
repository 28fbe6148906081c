"""A shader's source or its SPIR-V, given in place of its NIR."""

import pytest

from irval import parse_file
from irval.errors import InputError


@pytest.mark.parametrize(
    ("name", "data", "words"), [("a.comp", b"void main() {}", "glslangValidator"), ("a", b"\3\2#\7\0\0", "spirv2nir")]
)
def test_it_says_how_to_get_the_nir(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=words):
        parse_file(tmp_path / name)
