"""The DWARF of debug and optimised builds. The debugger's tests check the values that it leads to."""

from irval.backend_gen.binary.dwarf import read_dwarf
from irval.backend_gen.binary.reader import read_zebin
from irval.backend_gen.codegen import compile_shader
from irval.read import parse

TEXT = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 16, 1, 1
decl_function main () (entrypoint)
decl_function save (32)
impl save {
    32 %0 = @load_param (param_idx=0)
    32 %1 = load_const (0x00000000)
    @store_ssbo (%0, %1, %1) (wrmask=x, access=none, align_mul=4, align_offset=0)
}
impl main {
    decl_var  INTERP_MODE_NONE none vec2[3] points
    32 %0 = @load_local_invocation_index
    32 %1 = load_const (0x00000003)
    1  %2 = ult %0, %1
    if %2 {
        32 %3 = u2f32 %0
        call save %3
    } else {
        32 %4 = ineg %0
    }
    32 %5 = iadd %0, %1
}
"""


def debug_info(text=TEXT, **options):
    binary = read_zebin(compile_shader(parse(text, "k.nir"), **options).zebin)
    return read_dwarf(binary, binary.kernel())


def test_every_instruction_is_one_statement_with_its_own_address():
    statements = [row for row in debug_info(debug=True).rows if row.is_stmt]
    assert [row.line for row in statements] == [12, 13, 14, 15, 16, 17, 6, 7, 8, 19, 21]
    assert len({row.address for row in statements}) == len(statements)
    assert {row.file for row in statements} == {"k.nir"}


def test_a_value_is_located_wherever_its_definition_dominates():
    info = debug_info(debug=True)
    starts = {row.line: row.address for row in info.rows if row.is_stmt}

    def visible(line):
        return {each.name for each in info.functions[0].variables if each.expression_at(starts[line])}

    assert visible(12) == {"points"}
    assert visible(17) == visible(8) == {"points", "%0", "%1", "%2", "%3"}
    assert visible(19) == visible(21) == {"points", "%0", "%1", "%2"}


def test_types_and_frames():
    (main,) = debug_info(debug=True).functions
    types = {variable.name: variable.type.name for variable in main.variables}
    assert [types[name] for name in ("points", "%2", "%3", "%4")] == ["float32x2 [3]", "bool", "float32", "int32"]
    assert [(call.kind, call.name, call.call_line) for call in main.children] == [("inlined", "save", 17)]


def test_old_syntax_keeps_its_names():
    text = "shader: MESA_SHADER_COMPUTE\nworkgroup-size: 1, 1, 1\nimpl main {\nvec1 32 ssa_7 = load_const (0x1)\n}\n"
    assert [variable.name for variable in debug_info(text, debug=True).functions[0].variables] == ["ssa_7"]


def test_an_optimised_build_has_lines_and_no_location():
    info = debug_info()
    assert info.optimized
    assert {16, 8} <= {row.line for row in info.rows if row.is_stmt}
    assert {len(variable.locations) for variable in info.functions[0].variables} == {0}


def test_a_value_that_no_opcode_types_takes_a_type_from_its_variable_or_its_bits():
    body = """\
    32 %6 = deref_var &points (function_temp vec2[3])
    32 %7 = deref_array &(*%6)[0] (function_temp vec2)
    32x2 %8 = @load_deref (%7) (access=none)
    32 %9 = load_const (0x40490fdb)
}
"""
    (main,) = debug_info(TEXT.removesuffix("}\n") + body, debug=True).functions
    assert [variable.type.name for variable in main.variables[-2:]] == ["float32x2", "float32"]
