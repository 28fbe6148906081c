import re

import pytest

import irval
from irval import ir
from irval.ir.indices import flags_index, io_index
from irval.ir.info import WorkgroupSize
from irval.read import ParseError
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.read.spans import locate
from tests.read.samples import CURRENT, MESA_19, MESA_22, SAMPLES, VALID, impl


def instrs(text):
    return list(irval.parse(text).entrypoint.instructions())


def lenient(text):
    (source,) = scan_text(text)
    return parse_source(source)


def problems(text):
    return [(p.kind, p.span.line, p.span.column, p.message) for p in lenient(text).source.problems]


def test_header_and_variables():
    shader = irval.parse(CURRENT)
    uv, atlas, counts, lights = shader.variables
    assert (shader.stage, shader.info) == ("fragment", {"name": "everything", "inputs_read": "32"})
    assert (uv.name, uv.mode, uv.qualifiers, uv.precision) == (
        "packed:uv[0],uv[1].x",
        "shader_in",
        ("centroid",),
        "highp",
    )
    assert (uv.location, uv.driver_location, atlas.binding) == ("VARYING_SLOT_VAR0.xy", 1, 3)
    assert (counts.access, counts.image_format, counts.type.element.kind) == (
        ("restrict", "readonly"),
        "r32_uint",
        "image",
    )
    assert (lights.mode, lights.initializer[0]) == ("shader_temp", ((3,), (0.5, -1.0)))
    assert shader.entrypoint.variables[0].mode == "function_temp"


@pytest.mark.parametrize(
    ("declaration", "mode", "type_name", "name"),
    [
        ("ssbo INTERP_MODE_NONE none ssbo block (0, 0, 0)", "ssbo", "ssbo", "block"),
        ("shader_out INTERP_MODE_NONE none gl_PerVertex  (~0, 0, 0)", "shader_out", "gl_PerVertex", ""),
        ("shader_in INTERP_MODE_FLAT none vec2 tex coord (0, 0, 0)", "shader_in", "vec2", "tex coord"),
        ("ssbo INTERP_MODE_NONE brand_new uint[] data (0, 0, 0)", "ssbo", "uint[]", "data"),
        ("uniform INTERP_MODE_NONE none float ssa_1 (0, 0, 0)", "uniform", "float", "ssa_1"),
        ("shared uint sample", "shared", "uint", "sample"),
        ("vec4 b1", "shader_temp", "vec4", "b1"),
    ],
)
def test_awkward_variables(declaration, mode, type_name, name):
    text = f"decl_var {declaration}\n" + impl(f"32 %0 = deref_var &{name} ({mode} {type_name})")
    shader = irval.parse(text)
    (variable,) = shader.variables
    assert (variable.mode, variable.type.name, variable.name) == (mode, type_name, name)
    assert next(shader.entrypoint.instructions()).var is variable


def test_instructions():
    by_index = {instr.dest.index: instr for instr in instrs(CURRENT) if instr.dest}
    assert [src.kind for src in by_index[3].srcs] == ["texture_deref", "sampler_deref", "coord"]
    assert (by_index[4].indices, by_index[4].gather_offsets[2]) == ({"gather_component": 1, "texture": 3}, (-1, 2))
    assert (by_index[7].const_index, by_index[8].member, by_index[8].parent) == (1, "tint", by_index[7])
    assert by_index[9].layout == {"ptr_stride": 4, "align_mul": 4, "align_offset": 0}
    assert [src.swizzle for src in by_index[12].srcs] == [(3, 2, 1), (0, 0, 1)]
    assert by_index[12].exact and by_index[16].exact and not by_index[15].exact
    assert [src.value.instr for src in by_index[13].srcs] == [by_index[10], by_index[15]]
    store = instrs(CURRENT)[-1]
    assert (store.indices["write_mask"], io_index(store).location) == (0b1011, "FRAG_RESULT_DATA0")


def test_calls_reach_the_overload_that_fits():
    declarations = "decl_function f (32)\ndecl_function f (32x2)\ndecl_function main ()\n"
    shader = irval.parse(declarations + impl("32x2 %0 = undefined", "call f %0"))
    assert shader.entrypoint.body[0].last.callee is shader.functions[1]


def test_use_lists_mirror_sources():
    function = irval.parse(CURRENT).entrypoint
    sources = {src for instr in function.instructions() for src in instr.srcs}
    sources |= {node.condition for node in function.nodes() if isinstance(node, ir.If)}
    assert sources == {use for instr in function.instructions() if instr.dest for use in instr.dest.uses}


def test_registers_and_modifiers():
    shader = irval.parse(MESA_22)
    _, _, product, move, _, store = shader.entrypoint.instructions()
    assert shader.info == {"workgroup_size": WorkgroupSize((4, 1, 1)), "shared_size": 16, "num_ubos": 1}
    assert (product.dest.channels, product.flags) == ((1, 3), {"sat"})
    assert [(src.negate, src.absolute) for src in product.srcs] == [(True, False), (False, True)]
    assert (move.dest.access.offset, move.dest.access.indirect.user) == (1, move)
    assert flags_index(store, "access") == {"writeonly"}


def test_mesa_19_takes_indices_from_the_comments():
    _, wide, fetch, store = instrs(MESA_19)
    assert (wide.values, fetch.op, fetch.result_type) == ((1,), "txf", None)
    assert store.indices == {"write_mask": 3, "align_mul": 4, "align_offset": 0}


def test_debug_names_are_not_swizzles():
    lines = "32x2 %0.x = undefined", "32 %1.sum = fadd %0.x.x, %0.x.y", "32x2 %2 = mov %0.x"
    _, total, copy = instrs(impl(*lines))
    assert [src.swizzle for src in (*total.srcs, *copy.srcs)] == [(0,), (1,), None]


def test_parallel_copy():
    text = impl("32 %0 = undefined", "32 %1 = %0; *%0 = *%0")
    copy = instrs(text)[1]
    assert (copy.targets[0].index, copy.from_register, len(copy.srcs)) == (1, (False, True), 3)
    assert "32 %1 = %0; *%0 = *%0" in irval.to_text(irval.parse(text))


@pytest.mark.parametrize(
    ("size", "literal", "bits"),
    [("32", "1.0", 0x3F800000), ("16", "-2.0", 0xC000), ("8", "-1", 0xFF), ("32", "10", 10), ("1", "true", 1)],
)
def test_constants_by_hand(size, literal, bits):
    assert instrs(impl(f"{size} %0 = load_const ({literal})"))[0].values == (bits,)


def test_blocks_and_edges_may_be_left_out():
    text = impl("1 %0 = undefined", "loop {", "if %0 {", "break", "}", "}")
    function = irval.parse(text).entrypoint
    edges = [[successor.index for successor in block.succs] for block in function.blocks()]
    assert edges == [[1], [2, 3], [5], [4], [1], [6]]
    assert function.end_block.preds == [function.blocks()[-1]]


def test_else_may_stand_on_its_own_line():
    one_line = impl("1 %0 = undefined", "if %0 {", "} else {", "halt", "}")
    assert irval.to_text(irval.parse(one_line.replace("} else", "}\nelse"))) == irval.to_text(irval.parse(one_line))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    "respell",
    [
        lambda text: re.sub(r"(?m)(.)$", r"\1 // a note on %1, { b2 }", text),
        lambda text: re.sub(r"(?m)^(.)", r"// impl old {\n// decl_var int gone\n\1", text).split("\n", 2)[2],
        lambda text: re.sub(r"(?m)^[ \t]+(.*%\d.*)$", lambda m: re.sub(r" *([=,]) +(?=[%@(a-z])", r"\1", m[1]), text),
        lambda text: re.sub(r"(?m)^[ \t]+[^/\n]*", lambda m: m[0].replace(" ", " \t "), text).replace(
            "(pre \t ", "(pre "
        ),
    ],
    ids=["comments after", "comments between", "tight", "loose"],
)
def test_spacing_and_comments_are_free(name, respell):
    assert irval.to_text(irval.parse(respell(SAMPLES[name]))) == irval.to_text(irval.parse(SAMPLES[name]))


def test_lines_of_one_shape_keep_their_own_names():
    text = "decl_var int ssa_1\ndecl_var int ssa_2\n" + impl(
        "32 %0 = deref_var &ssa_1 (shader_temp int)", "32 %1 = deref_var &ssa_2 (shader_temp int)"
    )
    assert [deref.var.name for deref in instrs(text)] == ["ssa_1", "ssa_2"]


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("  32 %1 = iadd %0,, %0", 19, "expected a value such as %1, but found `,`"),
        ("  32 %1 = iadd %0,", 19, "expected a value such as %1, but the line ends"),
        ("  32 %1 iadd %0, %0", 9, "expected `=`, but found `iadd`"),
        ("  32 %1 = load_const (zero)", 23, "expected `)` or a constant such as 0x1, but found `zero`"),
        ("  32 %1 = @load_ssbo (%0, %0) (align_mul=4 align_offset=0)", 32, "expected one name=value between commas"),
        ("  8 %1 = load_const (0.5)", 22, "0.5 is not a float of 8 bits"),
    ],
)
def test_a_syntax_error_has_its_place_and_spoils_only_its_line(line, column, message):
    text = impl("32 %0 = undefined", line, "32 %2 = ineg %1", "32 %3 = ineg %9")
    ((kind, at_line, at_column, said),) = problems(text)
    assert (kind, at_line, at_column) == ("syntax", 3, column)
    assert said.startswith(message)
    assert [diagnostic.line for diagnostic in irval.validate(lenient(text)).errors] == [3, 5]
    with pytest.raises(ParseError, match=f"<text>:3:{column}: "):
        irval.parse(text)


def test_a_brace_too_many_is_a_syntax_error():
    assert [p[:2] for p in problems(VALID.replace("    block b3:", "    }\n    block b3:"))] == [("syntax", 27)]


def test_a_mistyped_word_is_not_skipped_in_silence():
    assert [p[:2] for p in problems(impl("loop {", "braek", "}"))] == [("syntax", 3)]


def test_everything_has_columns():
    text = "".join(f"12:00 | {line}\n" for line in CURRENT.splitlines())
    shader = irval.parse(text)

    def shown(node):
        span = locate(shader.source, node)
        return text.splitlines()[span.line - 1][span.column - 1 : span.end_column - 1]

    by_index = {instr.dest.index: instr for instr in shader.entrypoint.instructions() if instr.dest}
    product, loop = by_index[12], shader.entrypoint.body[1]
    assert [shown(node) for node in (product, product.dest, *product.srcs)] == ["fmul", "32x3  %12", "%3.wzy", "%4.xxy"]
    assert [shown(node) for node in (by_index[13].srcs[1], by_index[11].srcs[1])] == ["b5: %15", "%10"]
    assert [shown(node) for node in (shader.variables[1], loop.body[0], loop.body[1].condition)] == [
        "sampler2D atlas",
        "b1",
        "%14",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "shader: MESA_SHADER_VERTEX\ndecl_function main returning void\n\nimpl main {\n}\n",
        impl("block block_0:", "vec4 ssa_0 = undefined", "block block_1:"),
        impl("block block_0:", "vec1 32 ssa_0 = intrinsic load_var () (x) ()", "block block_1:"),
        impl("block block_0:", "vec1 32 ssa_0 = undefined", "/* succs: block_0 */", "block block_0:"),
    ],
)
def test_syntax_before_mesa_19_is_refused_by_name(text):
    ((kind, _, _, message),) = problems(text)
    assert kind == "too-old" and "before Mesa 19" in message
    assert irval.validate(lenient(text)).status == "unreadable"


def test_nesting_up_to_the_limit_is_read_and_past_it_refused():
    def nested(depth):
        return impl("1 %0 = undefined", *["if %0 {"] * depth, *["}"] * depth)

    assert irval.validate(irval.parse(irval.to_text(irval.parse(nested(1000))))).ok
    with pytest.raises(ParseError, match="1003:1: control flow is nested more than 1,000 deep"):
        irval.parse(nested(1001))


@pytest.mark.parametrize(
    "line",
    [
        "decl_var int" + "[1]" * 5000 + " x",
        "decl_var int x = " + "{" * 5000 + "}" * 5000,
        "r0 = mov " + "r0[0 + " * 5000 + "r0" + "]" * 5000,
    ],
    ids=["array", "initializer", "register"],
)
def test_nesting_within_a_line_is_limited(line):
    with pytest.raises(ParseError, match="irval's limit"):
        irval.parse(impl(line))
