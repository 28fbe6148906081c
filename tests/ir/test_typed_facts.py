"""Indices and the header are read into typed values, which print back as they were written."""

import pickle

import pytest

import irval
from irval.ir import Intrinsic, Shader
from irval.ir.builder import Builder
from irval.ir.clone import clone
from irval.ir.compare import same_structure
from irval.ir.index_values import BARE, AluType, Flags, IoSemantics, XfbRange, XfbRanges
from irval.ir.indices import bool_index, flags_index, io_index, type_index, xfb_index
from irval.ir.info import BitMask, WorkgroupSize

STREAMS = "gs_streams(x=0 y=1 z=0 w=0)"


def with_index(printed):
    shader = irval.parse(f"impl main {{\n@nop ({printed})\n}}")
    return shader, next(shader.entrypoint.instructions())


def with_header(*lines):
    return irval.parse("\n".join(["shader: MESA_SHADER_COMPUTE", *lines, "impl main {", "}"]))


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("base=-4", -4),
        ("image_array=false", False),
        ("access=none", Flags(())),
        ("access=reorderable|readonly|from-the-future", Flags(("readonly", "reorderable", "from-the-future"))),
        ("mem_semantics=NONE", Flags(())),
        ("dest_type=float32", AluType("float", 32)),
        ("src_type=uint", AluType("uint")),
        ("atomic_op=iadd", "iadd"),
        ("fp-fast-math", BARE),
        (f"io location=POS slots=2 mediump {STREAMS}", IoSemantics("POS", 2, ("mediump", STREAMS))),
        ("xfb()", XfbRanges()),
        ("xfb(components=0..1 buffer=0 offset=4, component=2)", XfbRanges((XfbRange(0, 1, 0, 4), XfbRange(2)))),
        # What does not fit its index is kept for the validator.
        ("dest_type=Float_32", "Float_32"),
        ("xfb(components=many)", "components=many"),
        ("io location=POS slots=few", IoSemantics("POS", None, ("slots=few",))),
    ],
)
def test_an_index_is_typed_and_prints_back(printed, value):
    shader, instr = with_index(printed)
    (stored,) = instr.indices.values()
    assert (type(stored), stored) == (type(value), value)
    assert f"@nop ({printed})" in irval.to_text(shader)
    assert pickle.loads(pickle.dumps(stored)) == value


def test_readers_have_an_answer_for_an_absent_index():
    _, instr = with_index("base=0")
    assert not bool_index(instr, "image_array")
    assert (flags_index(instr, "access"), type_index(instr, "src_type"), xfb_index(instr)) == (set(), None, [])
    assert io_index(instr) == IoSemantics("", None, ())


def test_the_builder_takes_printed_text():
    shader, b = Builder.compute_shader()
    load = b.intrinsic("load_ssbo", 0, 0, access="readonly|restrict").instr
    assert load.indices["access"].members == {"readonly", "restrict"}
    assert same_structure(shader, irval.parse(irval.to_text(shader)))


def test_text_that_a_pass_assigns_is_understood():
    instr = Intrinsic(None, [], "nop", {"access": "volatile", "image_array": "false"})
    assert (flags_index(instr, "access"), bool_index(instr, "image_array")) == ({"volatile"}, False)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("workgroup_size: 8, 4, 1", WorkgroupSize((8, 4, 1))),
        ("workgroup_size: 0, 0, 0 (variable)", WorkgroupSize((0, 0, 0), variable=True)),
        ("shared_size: 64", 64),
        ("float_controls_execution_mode: 0x0038", BitMask(0x38, 4)),
        ("name: 007", "007"),
    ],
)
def test_a_header_field_is_typed_and_prints_back(line, value):
    shader = with_header(line)
    assert list(shader.info.values()) == [value]
    assert line in irval.to_text(shader).splitlines()


@pytest.mark.parametrize(
    ("lines", "size"),
    [
        (["subgroup_size: 2"], None),  # A policy.
        (["subgroup_size: 4"], 4),
        (["min_subgroup_size: 8", "max_subgroup_size: 32"], None),
        (["min_subgroup_size: 16", "max_subgroup_size: 16"], 16),
        (["api_subgroup_size: 32"], 32),
    ],
)
def test_the_required_subgroup_size(lines, size):
    assert with_header(*lines).info.required_subgroup_size == size


def test_the_header_types_what_is_assigned_and_is_not_shared():
    shader = Shader("compute", {"scratch": "16"})
    copy = clone(shader)
    shader.info["shared_size"] = "64"
    shader.info |= {"float_controls_execution_mode": "0x10"}
    assert (shader.info.scratch_size, shader.info.shared_size, shader.info.float_controls) == (16, 64, 16)
    assert copy.info == {"scratch": 16}
