"""irval on logs that Mesa printed: it reads them, finds them valid, prints them, optimises them and runs them."""

from pathlib import Path

import numpy as np
import pytest

import irval
from irval import device, interp
from irval.ir.compare import first_difference
from irval.passes import Optimize

LOGS = sorted(Path(__file__).parent.glob("*/*.log"))
GL_LOGS = [log for log in LOGS if "radv" not in log.parent.name]
STAGES = {
    "skinning-cutout": ["vertex", "fragment"],
    "sprites": ["vertex", "geometry"],
    "levels-blend": ["vertex", "tess_ctrl", "tess_eval"],
    "collatz": ["compute"],
    "histogram": ["compute"],
    "invert": ["compute"],
}


def each(logs, *names):
    chosen = [log for log in logs if not names or log.stem in names]
    return pytest.mark.parametrize("log", chosen, ids=lambda log: f"{log.parent.name}/{log.stem}")


def interpret(log, **launch):
    return interp.run(irval.parse_file(log), interp.make_launch(**launch))


def run_on_device(log, **launch):
    return device.run(device.load_kernel(log), device.make_launch(**launch))


on_both_engines = pytest.mark.parametrize("run", [interpret, run_on_device])


def test_the_logs_are_all_there():
    assert len(LOGS) == 40


@each(LOGS)
def test_every_shader_is_found_and_valid(log):
    shaders = list(irval.parse_log(log))
    assert sorted(shader.stage for shader in shaders) == sorted(STAGES[log.stem])
    for shader in shaders:
        irval.validate(shader, strict=True).raise_if_failed()


@each(LOGS)
def test_what_is_printed_reads_back_as_the_same_shader(log):
    for shader in irval.parse_log(log):
        irval.ir.modernize(shader)
        assert first_difference(shader, irval.parse(irval.to_text(shader))) is None


@each(GL_LOGS, "collatz", "histogram", "invert")
def test_optimising_keeps_the_meaning(log, check_pass):
    check_pass(Optimize(), irval.parse_file(log), seeds=1)


def collatz_steps(number):
    steps = 0
    while number > 1:
        number = 3 * number + 1 if number % 2 else number // 2
        steps += 1
    return steps


@on_both_engines
@each(GL_LOGS, "collatz")
def test_collatz(log, run):
    results = run(log, groups=(4, 1, 1), ssbo={0: np.arange(32, dtype=np.uint32)})
    assert results["ssbo0"].tolist() == [collatz_steps(number) for number in range(32)]


@on_both_engines
@each(GL_LOGS, "histogram")
def test_histogram(log, run):
    samples = np.arange(40, dtype=np.uint32) ** 2
    # Mesa numbers a program's buffers in an order of its own, whatever their bindings are.
    names = [variable.name for variable in irval.parse_file(log).variables if variable.mode == "ssbo"]
    assert names == ["counts", "samples"]
    results = run(log, groups=(3, 1, 1), ssbo={0: np.zeros(16, np.uint32), 1: samples})
    assert results["ssbo0"].tolist() == np.bincount(samples % 16, minlength=16).tolist()
