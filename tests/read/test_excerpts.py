"""Some blocks or instructions are checked as far as their text goes."""

import pytest

import irval
from irval.read import ParseError
from tests.read.samples import VALID, impl
from tests.read.test_scanner import MESA_ERROR, findings, shaders, statuses


def errors(*lines):
    return [(rule, line) for _, rule, line, _ in findings("\n".join(lines)) if rule != "truncated"]


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        (["32x2 %5 = fneg %1", "32 %6 = fabs %5.z"], "alu-swizzle-range"),
        (["32x2 %5 = @load_ubo (...)", "...", "32 %6 = fabs %5.z"], "alu-swizzle-range"),
        (["16 %5 = fneg %1", "} else {", "32 %7 = fneg %2", "32 %6 = fadd %7, %5"], "alu-src-bit-size"),
        (["32x2 %5 = fneg %1", "@store_shared (%5, %2) (wrmask=xyz, align_mul=4)"], "write-mask"),
        (["block b9:  // preds: b8", "32 %41 = phi b8: %30, b6: %37"], "phi-predecessors"),
        (["block block_9:", "/* preds: block_7 block_8 */", "vec1 32 ssa_4 = phi block_8: ssa_3"], "phi-predecessors"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "> ", "[ 12.5] gpu: "])
def test_a_fault_that_the_text_shows(lines, rule, prefix):
    ((found, line),) = errors(*(prefix + line for line in lines))
    assert (rule in found, line) == (True, len(lines))


@pytest.mark.parametrize(
    "lines",
    [
        ["32 %6 = fabs %5.w"],
        ["32 %1 = deref_var &gone (function_temp int)", "break", "}", "}", "block b7:", "32 %2 = @decl_reg"],
        ["32 %3 = fneg %2", "break", "...", "32 %4 = phi b1: %3, b2: %9"],
        ["block b9:  // preds: b8 ...", "32 %41 = phi b8: %30, b6: %37"],
        ["block b9:  // preds: b6 b8", "32 %41 = phi b8: %30, ..."],
        ["32 %3 = ffma %1, ...", "32 %4 = deref_array ...", "32 %5 = @load_deref (%4) (...)"],
        ["if ... {", "32 %3 = fneg %2", "} else { ... }", "32 %4 = phi b1: %3, b2: %9"],
    ],
)
def test_what_is_missing_is_no_fault(lines):
    assert errors(*lines) == []
    assert statuses("\n".join(lines)) == ["truncated"]


@pytest.mark.parametrize("between", ["\n", "\nbecomes\n", "\n...\n", "\n\n"])
def test_code_before_and_after_a_pass_is_two_excerpts(between):
    before, after = "32 %1 = fneg %0\n32 %2 = fabs %1", "16 %1 = fneg %0\n16 %2 = fabs %1"
    assert statuses(before + between + after) == ["truncated"] * 2


def test_a_cut_may_hide_the_start_of_another_function():
    assert statuses(impl("32 %0 = undefined", "...", "16 %0 = undefined", "16 %1 = fneg %0")) == ["truncated"]
    assert statuses(impl("32 %0 = undefined", "...", "16 %1 = fneg %0")) == ["invalid"]


def test_dots_in_a_comment_are_no_cut():
    assert statuses(impl("block b0: // and so on...", "32 %0 = /* hm... */ undefined // well...")) == ["valid"]


@pytest.mark.parametrize(
    "paste", ["{}", "All I have is `{}`, sorry.", "MESA: error: {}", "> " + MESA_ERROR.replace(" (", "\n> (")]
)
def test_mesas_error_alone(paste):
    text = f"It aborts.\n\n{paste.format(MESA_ERROR)}\n\nWhy?\n"
    assert statuses(text) == ["invalid"]
    assert [(line, "src->ssa != NULL" in message) for _, _, line, message in findings(text)] == [(3, True)]


def test_mesas_error_on_the_line_of_a_jump():
    assert [line for _, line in errors(impl("loop {", f"break {MESA_ERROR}", "}"))] == [3]


def test_a_sound_excerpt_has_no_error():
    (report,) = map(irval.validate, shaders("32 %1 = fneg %0"))
    assert (report.errors, report.ok) == ([], False)
    assert report.annotated().startswith("<text>: NIR excerpt shows no fault: 1 warning")


@pytest.mark.parametrize("remark", ["  <-- here, see %5", " <=== bad", " <<<"])
def test_a_line_that_someone_points_at_is_checked(remark):
    lines = "32x2 %5 = fneg %1", "     ^^", f"32 %6 = fabs %5.z{remark}"
    assert errors(*lines) == [("foreign-line", 2), ("alu-swizzle-range", 3)]


@pytest.mark.parametrize("context", ["", "  32x2 %5 = fneg %1"])
def test_a_diff_with_only_its_marks(context):
    added = "" if context else "+ 32x2 %5 = fneg %1\n"
    assert errors(context, "- 32 %6 = fabs %6", f"{added}+ 32 %6 = fabs %5.z") == [
        ("alu-swizzle-range", 3 + bool(added))
    ]


def test_an_excerpt_is_no_whole_shader():
    with pytest.raises(ParseError, match="<text>:1: this is an excerpt"):
        irval.parse("".join(VALID.splitlines(keepends=True)[8:14]))
