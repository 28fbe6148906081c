"""`kernel.comp` as llvmpipe 22.3 and 26.2 printed it, with the results that llvmpipe 26.2 computed."""

from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from irval.interp import load_launch, run
from irval.launch.model import LaunchError
from irval.read import parse_file

CASE = Path(__file__).with_name("struct_particles")


@pytest.mark.parametrize("dump", ["mesa22.nir", "mesa26.nir"])
def test_both_syntaxes_compute_what_mesa_did(dump):
    results = run(parse_file(CASE / dump), load_launch(CASE / "launch.json"))
    with np.load(CASE / "expected.npz") as expected:
        assert results["pool"].tobytes() == expected["pool"].tobytes()


@pytest.mark.parametrize("dump", ["mesa22.nir", "mesa26.nir"])
def test_a_missing_buffer_is_named_before_anything_runs(dump):
    launch = evolve(load_launch(CASE / "launch.json"), ssbo={})
    with pytest.raises(LaunchError, match=r"ssbo.0: is missing"):
        run(parse_file(CASE / dump), launch)
