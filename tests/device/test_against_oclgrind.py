"""Kernels of many shapes, built by Intel's compiler, give on the device what they give on Oclgrind."""

import functools
from pathlib import Path

import numpy as np
import pytest

from irval.backend_gen.binary.reader import read_zebin
from irval.device import run
from irval.device.runtime.loader import LoadedKernel
from irval.ocloc.build import build_opencl
from tests.device.peers import input_words, oclgrind, standard_launch

SOURCES = sorted(Path(__file__).with_name("kernels").glob("*.cl"))


@pytest.fixture(scope="module")
def expected(program, tmp_path_factory):
    program("ocloc")
    program("oclgrind-kernel")
    folder = tmp_path_factory.mktemp("oclgrind")
    return functools.cache(lambda source, kernel: oclgrind(source, kernel, input_words(), folder))


@pytest.mark.parametrize(
    ("target", "debug"),
    [
        ("skl", False),
        pytest.param("bdw", False, marks=pytest.mark.slow),
        pytest.param("skl", True, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_same_results(expected, source, target, debug):
    binary = read_zebin(build_opencl(source, target, debug).zebin)
    assert len(binary.kernels) >= 5
    for kernel in binary.kernels:
        outputs = run(LoadedKernel(binary, kernel), standard_launch(input_words()))
        np.testing.assert_array_equal(outputs["args1"], expected(source, kernel.name), err_msg=kernel.name)
