import pickle
import re
from pathlib import Path

import pytest

from irval.errors import IrvalError
from irval.ir import Alu, Block, Def, Function, Shader, Src, Undef
from irval.ir.cfg import relink
from irval.ir.ops.records import IntrinsicSignature
from irval.ir.signatures import SIGNATURES
from irval.read import parse
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.validate import Finding, annotate, report_findings, validate
from irval.validate.diagnostics import Diagnostic
from irval.validate.report import ValidationError
from irval.validate.state import validate_assert
from tests.validate.marked import holds, read

BROKEN = """\
impl main {
    32x2 %0 = undefined
    32   %1 = fadd   %0.z, %0.x  // my spacing
    32   %2 = fneg %1
    32   %3 = fneg %2
}
"""
VALID = BROKEN.replace(".z", ".y")
MESA_REPORT = """\
NIR validation failed after nir_opt_dce
2 errors:
shader: MESA_SHADER_COMPUTE
impl main {
    32 %0 = undefined
error: def->parent_instr == state->instr (../src/compiler/nir/nir_validate.c:230)

}

1 additional errors:
error: state->nr_tagged_srcs == 0 (../src/compiler/nir/nir_validate.c:1966)
"""


def instrs(shader):
    return list(shader.entrypoint.instructions())


def test_annotated_dump():
    assert validate(parse(BROKEN, "s.nir")).annotated(label="nir_opt_if") == (
        "s.nir: NIR validation failed after nir_opt_if: 1 error\n"
        "impl main {\n"
        "    32x2 %0 = undefined\n"
        "    32   %1 = fadd   %0.z, %0.x  // my spacing\n"
        "    //               ^^^^ error[alu-swizzle-range] s.nir:3: reads .z, but %0 (line 2) has 2 components\n"
        "    32   %2 = fneg %1\n"
        "    32   %3 = fneg %2\n"
        "}\n"
        "s.nir: 1 error\n"
    )


def test_valid_shader_is_shown_with_no_notes():
    assert validate(parse(VALID, "s.nir")).annotated() == f"s.nir: NIR is valid: 0 errors\n{VALID}s.nir: 0 errors\n"


def test_context_keeps_only_the_lines_near_errors():
    lines = validate(parse(BROKEN)).annotated(context=1).splitlines()
    assert [line.split()[-1] for line in lines[1:-1]] == ["...", "undefined", "spacing", "components", "%1", "..."]


def test_carets_line_up_under_tabs_and_after_a_log_prefix():
    text = "".join(f"MESA: info: {line}\n" for line in BROKEN.replace("    ", "\t").splitlines())
    faulty, note = validate(parse(text)).annotated(context=0).expandtabs().splitlines()[2:4]
    assert faulty[note.index("^") : note.rindex("^") + 1] == "%0.z"


def test_colour_adds_only_escapes():
    report = validate(parse(BROKEN))
    assert "\x1b[" in report.annotated(color=True)
    assert re.sub("\x1b\\[[0-9;]*m", "", report.annotated(color=True)) == report.annotated()


def test_control_characters_never_come_through():
    shader = parse(BROKEN.replace("my spacing", "\x07\x9b2J"), "a\x1b]0;\nb.nir")
    dump = annotate(shader.source, [Diagnostic("error", "r", "one\ntwo\x1b", 3)], label="p\x08")
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", dump)
    assert len(dump.splitlines()) == len(BROKEN.splitlines()) + 3


def test_errors_of_mesa_are_kept_and_those_with_no_place_come_last():
    report = validate(parse(MESA_REPORT, "m.log"))
    assert [(d.rule, d.placed) for d in report.errors] == [("mesa-error", True), ("mesa-error", False)]
    first, *_, heading, unplaced, last = report.annotated().splitlines()
    assert first == "m.log: NIR validation failed after nir_opt_dce: 2 errors"
    assert (heading, last) == ("1 additional error:", "m.log: 2 errors")
    assert "nr_tagged_srcs" in unplaced
    assert len(instrs(parse(report.annotated()))) == 1


def test_errors_of_mesa_lapse_once_the_shader_is_edited():
    shader = parse(MESA_REPORT)
    instrs(shader)[0].remove()
    assert validate(shader).ok


def test_errors_by_object():
    shader = parse(BROKEN)
    report = validate(shader)
    assert report.by_object == {instrs(shader)[1]: report.errors}


def test_raise_if_failed_carries_the_dump():
    validate(parse(VALID)).raise_if_failed()
    report = validate(parse(BROKEN))
    with pytest.raises(IrvalError) as caught:
        report.raise_if_failed("my_pass")
    assert isinstance(caught.value, ValidationError)
    assert (caught.value.report, caught.value.exit_status) == (report, 1)
    assert str(pickle.loads(pickle.dumps(caught.value))) == report.annotated(label="my_pass").rstrip()


def test_unreadable_text_fails_as_bad_input():
    with pytest.raises(ValidationError) as caught:
        validate(read("32 %0 = iadd ,"), ignore=["syntax"]).raise_if_failed()
    assert caught.value.exit_status == 2


def test_edited_shader_is_shown_as_it_is_now():
    shader = parse(VALID, "s.nir")
    instrs(shader)[2].op = "f2f16"
    report = validate(shader)
    instrs(shader)[2].op = "fabs"
    faulty, note = report.annotated(context=0).splitlines()[2:4]
    assert "f2f16 %1" in faulty
    assert "error[alu-dest-bit-size] s.nir:4:" in note
    assert "my spacing" not in report.annotated()


def test_new_instruction_cites_no_line_of_the_file_but_its_diagnostic_has_one():
    shader = parse(VALID, "s.nir")
    shader.entrypoint.blocks()[0].insert(Alu(Def(16), [Src(instrs(shader)[1].dest)], "f2f32"))
    report = validate(shader)
    assert "error[alu-dest-bit-size]: f2f32 yields 32 bits, but %4 has 16" in report.annotated()
    assert report.errors[0].line == shader.entrypoint.blocks()[0].line > 0


def test_shader_built_in_memory():
    function = Function("main", body=[block := Block()])
    block.insert(Undef(Def(32, 7)))
    relink(function)
    dump = validate(Shader(functions=[function])).annotated()
    assert dump.startswith("NIR validation failed: 1 error\n")
    assert "// error[ssa-component-count]: %0 must have 1 to 5, 8 or 16 components, not 7" in dump


def test_plain_data_renders_a_repeat_of_the_dump():
    first, second = scan_text(f"shader: MESA_SHADER_VERTEX\n{BROKEN}noise\n" * 2, "s.log")
    diagnostics = pickle.loads(pickle.dumps(validate(parse_source(first)).diagnostics))
    moved = [one.moved(first, second) for one in diagnostics]
    assert annotate(second, moved) == validate(parse_source(second)).annotated()
    assert moved[0].line == 12


def test_findings_of_another_tool():
    shader = parse(VALID, "s.nir")
    report = report_findings(shader, [Finding(instrs(shader)[2], "unsupported", "no fneg here")])
    title, _, _, note, *_ = report.annotated(title="cannot compile", context=0).splitlines()
    assert title == "s.nir: cannot compile: 1 error"
    assert note == "    //        ^^^^ error[unsupported] s.nir:4: no fneg here"


def test_strict_and_ignore():
    assert holds("32 %0 = @load_weather  // ? unknown-intrinsic").ok
    assert holds("32 %0 = @load_weather  // ! unknown-intrinsic", strict=True).status == "invalid"
    assert holds("32 %0 = @load_weather", strict=True, ignore=["unknown-intrinsic"]).ok


def test_signatures_of_a_patched_mesa():
    table = SIGNATURES.intrinsics.overridden({"load_weather": IntrinsicSignature((), 2, (), None, ())})
    holds("32 %0 = @load_weather  // ! intrinsic-dest-components", signatures=SIGNATURES._replace(intrinsics=table))


def test_validate_assert_returns_the_condition_and_keeps_every_failure():
    answers = []

    def check(state, node):
        if isinstance(node, Undef):
            assert state.block is node.block
            answers.append(validate_assert(state, True, "fine", "{} {}", "too few arguments"))
            answers.append(validate_assert(state, False, "first", "braces {stay}"))
            answers.append(validate_assert(state, False, "second", "{0} has {0:bits}", node.dest, severity="warning"))

    report = holds("32 %0 = undefined  // ! first ? second", checks=[check])
    assert answers == [True, False, False]
    assert [d.message for d in report.diagnostics] == ["braces {stay}", "%0 has 32 bits"]


def test_custom_rules_page_runs(capsys):
    page = (Path(__file__).parents[2] / "docs/custom-rules.md").read_text()
    code, output = re.search(r"```python\n(.*?)```\s+```\n(.*?)```", page, re.S).groups()
    exec(code, {})
    assert capsys.readouterr().out.rstrip() == output.rstrip()
