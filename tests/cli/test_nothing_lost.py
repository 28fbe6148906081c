"""What a dump says survives `fmt`, `opt` and `diff`, or the command says that it does not."""

import pytest
from click.testing import CliRunner

from irval.cli import main

COMMENTED = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1 // one
max_subgroup_size: 128
struct S {
   vec4[2] b;
   int c;
}
decl_var shared INTERP_MODE_NONE none S s // two
impl main {
    // 0x1c a.glsl:3:4
    32 %0.exact = undefined
    /* three */
    32 %1 = fadd %0.exact, %0.exact // exact, preserve:nan // four
    1 %2 = flt %1, %1 (pass_flags: 0x1)
    if %2  // don't flatten { // five
    }
}
"""
GLOBAL_REGISTER = """\
shader: MESA_SHADER_COMPUTE
decl_reg vec1 32 gr0
decl_function set (0 params)
impl set {
    vec1 32 ssa_0 = load_const (0x00000001 /* 0.000000 */)
    SETS
}
decl_function main (0 params)
impl main {
    call set
    vec1 32 ssa_0 = imov gr0
}
"""


@pytest.fixture
def run(tmp_path):
    """Runs a command, with `text` in the file that `FILE` stands for."""

    def invoke(*words, text=""):
        (path := tmp_path / "dump.nir").write_text(text)
        return CliRunner().invoke(main, [str(path) if word == "FILE" else word for word in words])

    return invoke


def test_fmt_keeps_structs_comments_and_debug_names(run):
    once = run("fmt", "FILE", text=COMMENTED).stdout
    for kept in (
        *("1, 1, 1  // one", "struct S {\n   vec4[2] b;\n   int c;\n}", "S s  // two", "// 0x1c a.glsl:3:4\n"),
        *("undefined  // named exact", "/* three */", "preserve:nan  // four", "pass_flags: 0x1", "{  // five"),
    ):
        assert once.count(kept) == 1, kept
    assert run("fmt", "FILE", text=once).stdout == once


def test_fmt_keeps_the_words_after_a_spelled_deref(run):
    text = """impl main {
        64 %0 = undefined
        64 %1 = deref_cast (uint[4] *)%0 (global uint[4]) (ptr_stride=0, align_mul=0, align_offset=0)
        64 %2 = deref_array &(*%1)[1] (global uint)  // &(*(uint[4] *)%0)[1] should be a[2]
    }"""
    once = run("fmt", "FILE", text=text).stdout
    assert "%0)[1]  // should be a[2]\n" in once
    assert run("fmt", "FILE", text=once).stdout == once


def test_opt_and_diff_see_structs(tmp_path, run):
    assert "   int c;" in run("opt", "FILE", "-p", "optimize", text=COMMENTED).stdout
    (tmp_path / "old.nir").write_text(COMMENTED.replace("int c", "uint c"))
    assert "-   uint c;\n+   int c;" in run("diff", str(tmp_path / "old.nir"), "FILE", text=COMMENTED).stdout


def test_fmt_says_that_it_leaves_out_mesas_error(run):
    result = run("fmt", "FILE", text="impl main {\n32 %0 = undefined\nerror: a == b (nir_validate.c:1)\n}\n")
    assert "Mesa's error is left out: a == b" in result.stderr


@pytest.mark.parametrize("command", ["fmt FILE", "opt FILE -p optimize"])
def test_a_global_register_that_functions_share_is_refused(command, run):
    shared = GLOBAL_REGISTER.replace("SETS", "gr0 = imov ssa_0")
    assert run("check", "FILE", text=shared).exit_code == 0
    result = run(*command.split(), text=shared)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "`set` uses the global register gr0" in result.stderr
    assert "@load_reg" in run("fmt", "FILE", text=GLOBAL_REGISTER.replace("SETS", "")).stdout
