"""Build options, from a launch file and from the command line."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from irval.cli import main
from irval.device import load_kernel, load_launch, make_launch, run
from irval.errors import InputError

SOURCE = '#include "base.h"\nkernel void k(global int *out) { out[0] = BASE + TWICE(N) + sizeof(TEXT); }\n'


@pytest.fixture
def project(tmp_path, program):
    program("ocloc")
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/base.h").write_text("#define BASE 100\n")
    (tmp_path / "k.cl").write_text(SOURCE)
    np.save(tmp_path / "out.npy", np.zeros(1, np.int32))
    options = """-I 'my headers' -DN=1 -D 'TWICE(x)=(2 * (x))' -D 'TEXT="a b"' -cl-mad-enable"""
    launch = {"global_size": [1], "options": options, "args": [{"buffer": "out.npy"}]}
    (tmp_path / "launch.json").write_text(json.dumps(launch))
    return tmp_path


def irval_run(project, *words):
    return CliRunner().invoke(main, ["run", str(project / "k.cl"), "--launch", str(project / "launch.json"), *words])


def test_a_build_follows_its_options_and_its_headers(project):
    assert "[106]" in irval_run(project).stdout
    assert "[110]" in irval_run(project, "-DN=3", "-cl-std=CL1.2").stdout
    (project / "my headers/base.h").write_text("#define BASE 200\n")
    assert "[206]" in irval_run(project).stdout


def test_a_header_in_an_included_folder_is_not_overwritten(project):
    assert irval_run(project, "-o", str(project / "my headers/base.h")).exit_code == 2
    assert (project / "my headers/base.h").read_text() == "#define BASE 100\n"


def test_a_kernel_does_not_run_under_options_that_it_was_not_built_with(project):
    kernel = load_kernel(project / "k.cl", options=load_launch(project / "launch.json").options)
    with pytest.raises(InputError, match="options: differ"):
        run(kernel, make_launch(global_size=[1], options="-DN=2", args=[np.zeros(1, np.int32)]))


@pytest.mark.parametrize("options", ["-Xclang -load", "-D", "-D 1x", "-D 'A=1\n#error'", "-cl-std=CL9", "-I '\"'", "'"])
def test_what_is_no_build_option_is_refused(options):
    with pytest.raises(InputError, match="options: "):
        make_launch(options=options)
