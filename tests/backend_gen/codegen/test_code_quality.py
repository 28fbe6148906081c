"""What selection and the optimisations make of small shaders."""

import re
import subprocess

import numpy as np
import pytest

from irval.backend_gen.codegen import compile_shader, pipeline
from irval.backend_gen.codegen.select.selector import Selector
from irval.backend_gen.isa import Target, disassemble
from irval.errors import InternalError
from irval.interp import make_launch
from irval.ir.builder import Builder
from irval.ir.compare import structure
from irval.ir.rewrite import set_incoming
from tests.backend_gen.codegen.support import simulate


class Kernel:
    def __init__(self, size=64):
        self.shader, self.b = Builder.compute_shader((size, 1, 1))
        self.lane = self.b.intrinsic("load_local_invocation_index")
        self.row = self.b.imul(self.lane, 16)

    def load(self, dword=0):
        return self.b.intrinsic("load_ssbo", 0, self.b.iadd(self.row, 4 * dword), num_components=1, bit_size=32)

    def uniform(self):
        return self.b.intrinsic("load_ubo", 0, 8, num_components=1, bit_size=32, range=12)

    def store(self, value, dword=0):
        self.b.effect("store_ssbo", value, 1, self.b.iadd(self.row, 4 * dword))

    def lines(self, target="skl", **options):
        """The instructions, without the two that end the thread and the one that keeps denormals."""
        text = disassemble(compile_shader(self.shader, target, **options).code, Target(target))
        lines = [line for line in text.splitlines() if re.search(r"\(\d+\|M\d+\)", line) and "cr0" not in line]
        return lines[:-2]

    def opcodes(self, target="skl", **options):
        return [re.search(r"([\w.]+) +\(\d", line)[1] for line in self.lines(target, **options)]


def test_modifiers_immediates_and_saturation_cost_nothing():
    k = Kernel()
    k.store(k.b.fsat(k.b.fmul(k.b.fneg(k.b.fabs(k.load())), 0.25)))
    assert k.opcodes() == ["shl", "send", "mul", "sends"]
    assert re.search(r"\(sat\).*-\(abs\)", k.lines()[2])


def test_neighbouring_accesses_become_one_message_each_way():
    k = Kernel()
    values = [k.b.iadd(k.load(n), 1) for n in (1, 0, 3, 2)]
    for n, value in enumerate(values):
        k.store(value, n)
    assert k.opcodes() == ["shl", "send", "add", "add", "add", "add", "sends"]
    assert k.opcodes("hsw") == ["shl", "send", "add", "add", "add", "add", "send"]


def test_uniform_values_are_pushed_and_computed_once():
    k = Kernel()
    k.store(k.b.iadd(k.b.ishl(k.uniform(), 3), k.lane))
    assert re.findall(r"\(W\) +(\w+) \((\d+)", "\n".join(k.lines())) == [("shl", "1")]
    assert "send" not in k.opcodes()


def test_a_counted_loop_needs_no_copy_and_no_break():
    k = Kernel()
    b, first = k.b, k.load()
    zero = b.const(0)
    with b.loop() as loop:
        count, value = b.loop_phi(loop, zero), b.loop_phi(loop, first)
        following, squared = b.iadd(count, 1), b.imul(value, value)
        b.break_if(b.uge(following, k.uniform()))
        set_incoming(count, b.block, following)
        set_incoming(value, b.block, squared)
    k.store(squared)
    assert k.opcodes() == ["shl", "send", "mov", "add", "mul", "cmp", "while", "sends"]


def test_a_test_of_bits_sets_the_flag_that_predicates_a_short_branch():
    k = Kernel()
    x = k.load()
    with k.b.if_(k.b.ine(k.b.iand(x, 4), 0)):
        k.store(x)
    assert k.opcodes() == ["shl", "send", "and", "sends"]


def test_division_by_a_constant_is_a_multiplication():
    k = Kernel()
    k.store(k.b.udiv(k.lane, 7))
    k.store(k.b.idiv(k.load(), 10), 1)
    assert not any(opcode.startswith("math") for opcode in k.opcodes())
    assert k.opcodes(simd=8).count("mach") == 1


def test_products_are_fused_only_on_request_and_then_in_debug_builds_too():
    k = Kernel(8)
    x = k.load()
    k.store(k.b.fadd(k.b.fmul(x, x), -1.0))
    data = np.full((8, 4), 1 + 2.0**-13, np.float32)
    launch = make_launch(groups=(1, 1, 1), ssbo={0: data, 1: np.zeros_like(data)})
    for debug in (False, True):
        for contract, wanted in ((False, 2.0**-12), (True, 2.0**-12 + 2.0**-26)):
            assert simulate(compile_shader(k.shader, debug=debug, contract=contract), launch)["ssbo1"][0, 0] == wanted


@pytest.mark.parametrize(("size", "live", "simd"), [(64, 4, 16), (8, 4, 8), (64, 80, 8), (512, 80, 16)])
def test_choice_of_width(size, live, simd):
    k = Kernel(size)
    for n, value in enumerate([k.load(4 * n) for n in range(live)]):
        k.store(value, 4 * n)
    assert compile_shader(k.shader).simd == simd


def test_the_shader_is_left_alone_and_the_bytes_repeat():
    k = Kernel()
    k.store(k.b.udiv(k.load(), k.uniform()))
    before = structure(k.shader)
    assert compile_shader(k.shader, debug=True).zebin == compile_shader(k.shader, debug=True).zebin
    assert structure(k.shader) == before


@pytest.mark.parametrize(("target", "platform"), [("hsw", "7p5"), ("bdw", "8"), ("skl", "9")])
def test_intels_tools_accept_the_output(program, tmp_path, target, platform):
    k = Kernel()
    b, x = k.b, k.load()
    with b.if_(b.ult(x, k.uniform())):
        k.store(b.intrinsic("shuffle_xor", b.pack_half_2x16_split(b.ffma(x, x, 2.0), x), 1))
        k.store(b.intrinsic("reduce", b.umul_high(x, x), reduction_op="iadd"), 2)
    compiled = compile_shader(k.shader, target)
    (tmp_path / "k.bin").write_bytes(compiled.code)
    (tmp_path / "k.zebin").write_bytes(compiled.zebin)

    def output(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    listing = output(program("iga64"), "-d", f"-p={platform}", "k.bin")
    assert "illegal" not in listing
    assert len(re.findall(r"(?m)^[^L]", listing)) == compiled.stats.instructions
    assert target == "hsw" or "is VALID" in output(program("ocloc"), "validate", "-file", "k.zebin")


@pytest.mark.parametrize("debug", [False, True])
def test_illegal_code_is_never_returned(monkeypatch, debug):
    """A selector that takes Haswell for Skylake is caught."""
    k = Kernel()
    k.store(k.b.imul(k.load(), k.load(1)))
    monkeypatch.setattr(pipeline, "Selector", lambda interface, _, simd: Selector(interface, Target.SKL, simd))
    with pytest.raises(InternalError, match="code that hsw cannot run"):
        compile_shader(k.shader, "hsw", debug=debug)
