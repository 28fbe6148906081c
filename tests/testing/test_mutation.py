from pathlib import Path

import pytest
from hypothesis import given, settings

import irval
from irval.errors import InputError
from irval.interp import run
from irval.testing import generate, shaders


@pytest.mark.parametrize("stage", ["compute", "fragment"])
def test_mutants_differ_and_stay_sound(check_pass, tmp_path, stage):
    (tmp_path / "real.nir").write_text(irval.to_text(generate(1, stage=stage, size=8, without=["loops"]).shader))
    (tmp_path / "notes.txt").write_text("No shader is here.")
    texts = set()

    @settings(max_examples=12)
    @given(shaders(like=tmp_path))
    def holds(generated):
        assert generated.shader.stage == stage
        run(generated.shader, generated.launch)
        check_pass("dce", generated)
        texts.add(irval.to_text(generated.shader))

    holds()
    assert len(texts) > 4


def test_a_file_with_no_valid_shader_is_refused(tmp_path: Path):
    (tmp_path / "bad.nir").write_text("impl main {\n    32 %1 = fneg %0\n}\n")
    with pytest.raises(InputError, match="none of its 1 shaders is valid"):
        shaders(like=tmp_path / "bad.nir")


def test_other_options_are_refused(tmp_path):
    with pytest.raises(ValueError, match="no other option"):
        shaders(like=tmp_path, without=["loops"])
