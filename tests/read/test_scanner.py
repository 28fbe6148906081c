import gzip

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import irval
from irval.read import ParseError
from irval.read.log.inputs import scan_file, scan_text
from irval.read.log.scanner import scan
from irval.read.reader import parse_source
from tests.read.samples import BROKEN, CURRENT, GOTOS, MESA_19, MESA_22, SAMPLES, VALID, impl

MESA_ERROR = "error: src->ssa != NULL (../src/compiler/nir/nir_validate.c:155)"


def shaders(text):
    return [parse_source(source) for source in scan_text(text)]


def findings(text):
    (shader,) = shaders(text)
    return [(d.severity, d.rule, d.line, d.message) for d in irval.validate(shader).diagnostics]


def statuses(text):
    return [irval.validate(shader).status for shader in shaders(text)]


def test_dumps_are_found_among_other_output_with_their_labels():
    log = "\n".join(
        [
            "GLSL IR for linked shader:\n(\n(declare (uniform) vec4 tint)\n)",
            f"nir_opt_cse\nnir_opt_dce\n{VALID}",
            f"NIR (final form) for fragment shader:\n{CURRENT}",
            "Native code:\nmov(8) g2<1>F g3<8,8,1>F { align1 1Q };\nimpl Display {\n    fn fmt() {}\n}",
            f"NIR validation failed after lower_it in ../src/lower.c\n1 errors:\n{MESA_22}",
        ]
    )
    found = list(scan_text(log))
    assert [(source.label, source.mesa_failed) for source in found] == [
        ("nir_opt_dce", False),
        ("NIR (final form) for fragment shader", False),
        ("lower_it", True),
    ]
    assert [source.lines for source in found] == [text.splitlines() for text in (VALID, CURRENT, MESA_22)]
    assert [log.splitlines()[source.line - 1][:7] for source in found] == ["shader:"] * 3


def test_headerless_impls_are_one_shader_until_a_name_repeats():
    text = impl("halt").replace("main", "helper") + impl("halt") + "\nand after the pass:\n" + impl("return")
    assert [[function.name for function in shader.functions] for shader in shaders(text)] == [
        ["helper", "main"],
        ["main"],
    ]


def test_the_scanner_holds_one_dump_at_a_time():
    consumed = []

    def endless():
        while True:
            for line in VALID.splitlines():
                consumed.append(line)
                yield line + "\n"

    next(scan(endless(), "log"))
    assert len(consumed) == len(VALID.splitlines()) + 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"Here it is:\n\n```c\n{text}```\n\nAny ideas?\n",
        lambda text: f'check(NIR_REFERENCE_SHADER(R"({text.rstrip()})"));\n',
        lambda text: f'const char *ref = R"(\n{text})";\n',
        lambda text: "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in text.splitlines()) + " */\n",
        lambda text: "".join(f"// {line}\n" for line in text.splitlines()),
        lambda text: "".join(f"{n:6}\t{line}\n" for n, line in enumerate(text.splitlines(), 95)),
        lambda text: "".join(f"[{n * 333.7:9.3f}] gpu: {line}\n" for n, line in enumerate(text.splitlines())),
        lambda text: "".join(f"[{'ab'[n % 2] * (n % 5 + 1)}] | {line}\n" for n, line in enumerate(text.splitlines())),
        lambda text: "".join(f"\x1b[32m{line}\x1b[0m\r\n" for line in text.splitlines()),
        lambda text: "".join(f"> {line}\n" for line in text.splitlines()).removeprefix("> "),
        lambda text: "MESA: error: " + text,
        lambda text: "\ufeff" + text.replace(" ", "\xa0"),
        lambda text: text.replace("\n", "\r"),
    ],
)
@pytest.mark.parametrize("name", SAMPLES)
def test_wrapped_dumps_read_as_bare_ones(name, wrap):
    (shader,) = shaders(wrap(SAMPLES[name]))
    assert shader.source.problems == []
    assert irval.to_text(shader) == irval.to_text(irval.parse(SAMPLES[name]))


FIELDS = st.sampled_from(
    [
        "{n}",
        "{n:05}",
        "{n:4}",
        "12:{n:02}:07.{n}",
        "2026-01-{n}T10:00Z",
        "[{n:8.3f}]",
        "0x{n:x}",
        "app[{n}]:",
        "{word}:",
    ]
) | st.text("abcXYZ_>*#|:-+=~$.()[]<>'\"\\é", min_size=1, max_size=8)


@settings(max_examples=150)
@example(text=CURRENT, fields=["{word}:", "{n}"], indent=None, ending="\n", start=0)
@example(text=CURRENT, fields=["<a"], indent=None, ending="\n", start=0)  # With the `>` of `->`, that is no HTML tag.
@given(
    text=st.sampled_from([BROKEN, CURRENT, MESA_22, GOTOS]),
    fields=st.lists(FIELDS, max_size=5),
    indent=st.sampled_from([None, "", "\t", "      "]),
    ending=st.sampled_from(["\n", "\r\n", " \n"]),
    start=st.integers(0, 999),
)
def test_a_prefix_line_ending_and_indentation_change_no_diagnostic(text, fields, indent, ending, start):
    wrapped = ""
    for n, line in enumerate(text.splitlines(), start):
        prefix = "".join(field.format(n=n, word=["main", "worker"][n % 2]) + " " for field in fields)
        wrapped += prefix + (line if indent is None else indent + line.lstrip()) + ending
    assert findings(wrapped) == findings(text)
    assert irval.to_text(shaders(wrapped)[0]) == irval.to_text(shaders(text)[0])


def test_foreign_lines_with_no_prefix_are_skipped_with_a_warning():
    text = VALID.replace("    32     %6 =", "frame 12 took 3 ms {slow}\n    32     %6 =")
    assert [finding[:3] for finding in findings(text)] == [("warning", "foreign-line", 15)]


@pytest.mark.parametrize("name", ["valid", "current", "mesa22"])
def test_a_cut_anywhere_is_truncated_and_draws_no_other_error(name):
    text = SAMPLES[name].rstrip()
    for end in range(text.index("\n"), len(text), 7):
        errors = {rule for severity, rule, *_ in findings(text[:end]) if severity == "error"}
        assert errors == {"truncated"}, text[:end]


def test_a_cut_dump_leaves_the_next_its_label():
    found = shaders(VALID[: VALID.index("    if %8")] + "Segmentation fault\nnir_opt_if\n" + VALID)
    assert [(irval.validate(shader).status, shader.source.label) for shader in found] == [
        ("truncated", None),
        ("valid", "nir_opt_if"),
    ]
    assert "`impl main` is missing" in found[0].source.problems[0].message


@pytest.mark.parametrize(
    "mark", ["[...]", "…", ". . .", "/* ... */", "// ...", "... 200 more ...", "[12 lines omitted]", "--- snip ---"]
)
def test_lines_left_out_are_a_cut(mark):
    lines = VALID.splitlines()
    assert statuses("\n".join([*lines[:9], mark, *lines[14:]])) == ["truncated"]


@pytest.mark.parametrize("line", ["Loading...", "// then, ...", "at 5%10", "see a%20b", "error: no disk (app.c:12)"])
def test_other_programs_lines_are_no_cuts_and_no_errors(line):
    lines = VALID.splitlines()
    assert statuses("\n".join([*lines[:9], line, *lines[9:]])) == ["valid"]


def test_declarations_that_were_left_out_are_not_missed():
    text = "\n".join("..." if line.startswith("decl_var") else line for line in CURRENT.splitlines())
    assert {finding[1] for finding in findings(text)} == {"truncated"}


@pytest.mark.parametrize("prefix", ["", "12:00 app: "])
@pytest.mark.parametrize("name", ["valid", "current", "mesa22"])
def test_a_lost_start_draws_no_false_error(name, prefix):
    lines = [prefix + line for line in SAMPLES[name].rstrip().splitlines()]
    opening = max(at for at, line in enumerate(lines) if "impl " in line)
    for start in range(len(lines) - 1):
        found = statuses("\n".join(lines[start:]) + "\nnir_opt_dce\n" + VALID)
        assert found == ["truncated", "valid"] if start > opening else set(found) <= {"truncated", "valid"}, start


def test_mesas_error_in_an_excerpt_is_kept_on_its_line():
    text = f"{VALID}\nLater:\n> 32 %8 = fneg %2\n> 32 %9 = fabs %8\n> {MESA_ERROR}\n>\n> break\nWhy?\n"
    whole, excerpt = (irval.validate(shader) for shader in shaders(text))
    first = len(VALID.splitlines()) + 3
    assert whole.ok
    assert [(d.rule, d.line) for d in excerpt.diagnostics] == [("truncated", first), ("mesa-error", first + 1)]


def test_quoted_instructions_are_no_dump():
    assert statuses("Unimplemented: 64 %44 = flog2 %41\n") == []
    assert statuses(f"{VALID}\nThe odd one is\n\n32 %1 = fneg %0\n") == ["valid"]


def test_two_threads_dumps_are_not_called_invalid():
    text = "".join(f"{line}\n{line}\n" for line in VALID.splitlines())
    *cut, mixed = shaders(text)
    assert {irval.validate(shader).status for shader in cut} == {"truncated"}
    assert [(d.rule, "two dumps" in d.message) for d in irval.validate(mixed).diagnostics] == [("syntax", True)]


def test_a_fault_after_a_cut_dump_is_still_found():
    assert statuses(VALID[: VALID.index("    if %8")] + BROKEN) == ["truncated", "invalid"]


@pytest.mark.parametrize("dump", [MESA_19, MESA_22], ids=["19", "22"])
def test_a_dump_in_a_c_comment_has_lost_its_own_comment_marks(dump):
    text = "".join(f" * {line}\n" for line in dump.replace("/*", "*").replace("*/", "*").splitlines())
    assert irval.to_text(irval.parse(text)) == irval.to_text(irval.parse(dump))


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (["vec1 32 ssa_1 = flt ssa_0, ssa_0"], "unreadable"),
        (["decl_var  INTERP_MODE_NONE int i", "vec1 32 ssa_1 = deref_var &i (local int)"], "unreadable"),
        (["vec1 32 ssa_1 = flt ssa_0, ssa_0", "vec1 1 ssa_2 = flt ssa_0, ssa_0"], "invalid"),
    ],
)
def test_the_last_of_mesa_18_is_refused_although_it_parses(lines, status):
    assert statuses("\n".join(["impl main {", "block block_0:", "vec1 32 ssa_0 = undefined", *lines, "}"])) == [status]


@pytest.mark.parametrize("error", [MESA_ERROR.replace(" (", "\n("), MESA_ERROR.replace("../src/", "C:\\My Mesa\\")])
def test_mesas_error_survives_wrapping_and_odd_paths(error):
    text = VALID.replace("%5.x, %5.y\n", f"%5.x, %5.y\n{error}\n")
    assert [finding[1:3] for finding in findings(text)] == [("mesa-error", 15)]


def test_a_cut_between_functions_is_noticed():
    text = "shader: MESA_SHADER_COMPUTE\ndecl_function main () (entrypoint)\n" + impl("call helper")
    assert statuses(text) == ["truncated"]
    assert statuses(text + "decl_function helper ()\n") == ["valid"]


@pytest.mark.parametrize("separator", ["\n", " "], ids=["below", "on the line"])
def test_mesas_own_errors_are_kept(separator):
    text = (
        VALID.replace("%5.x, %5.y\n", f"%5.x, %5.y{separator}{MESA_ERROR}\n\n")
        + f"\n1 additional errors:\n{MESA_ERROR}\n"
    )
    (shader,) = shaders(text)
    assert [(p.kind, p.span.line, p.placed) for p in shader.source.problems] == [
        ("mesa-error", 15, True),
        ("mesa-error", len(text.splitlines()), False),
    ]
    assert irval.to_text(shader) == VALID


@pytest.mark.parametrize(("header", "rules"), [("ubos: 1", ["memory-alignment"]), ("inputs: 0", [])])
def test_only_mesa_19_may_leave_an_alignment_unset(header, rules):
    load = "vec1 32 ssa_1 = intrinsic load_shared (ssa_0) (0, 0, 0) /* base=0 */ /* align_mul=0 */ /* align_offset=0 */"
    text = f"shader: MESA_SHADER_COMPUTE\n{header}\nimpl main {{\nvec1 32 ssa_0 = undefined\n{load}\n}}\n"
    assert [finding[1] for finding in findings(text)] == rules


@pytest.mark.parametrize("gap", ["", "\n// then\n"])
@pytest.mark.parametrize("code", ["32 %1 = fneg %0", "@store_shared (%0, %0)", "if %0 {\n}", "loop {\n}", "halt"])
def test_code_after_a_brace_too_many_is_not_dropped(code, gap):
    found = findings(f"impl main {{\n32 %0 = undefined\n}}\n{gap}{code}\n}}\n")
    assert [(rule, line) for _, rule, line, _ in found] == [("syntax", 4 + gap.count("\n"))]


def test_a_back_ends_listing_after_the_end_block_is_not_nir():
    assert findings(VALID + "block b0 {\n  mov r0, r1\n}\n") == []


def test_gzip_and_bom(tmp_path):
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(VALID.encode("utf-8-sig") * 2))
    assert [irval.to_text(shader) for shader in irval.parse_log(tmp_path / "a.log.gz")] == [VALID] * 2
    with pytest.raises(ParseError, match="a second shader starts here"):
        irval.parse_file(tmp_path / "a.log.gz")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.nir", None, "No such file"),
        ("a.nir", b"", "is empty"),
        ("a.nir", b"\x7fELF" + bytes(100), "binary"),
        ("a.nir", VALID.encode("utf-32-le"), "byte order mark"),
        ("a.gz", gzip.compress(VALID.encode())[:-30], "cannot read"),
        ("a.nir", b"Nothing here.\n", "no NIR shader found"),
        ("a.nir", b"x" * 1_000_001, "a.nir:1: the line is longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gets_one_line_with_the_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(irval.InputError, match=message) as error:
        list(scan_file(tmp_path / name))
    assert "\n" not in str(error.value)


def test_a_comment_that_ends_in_impl_does_not_swallow_the_next_line():
    text = "impl main { // the only impl\n    32 %0 = load_const (1)\n}\n"
    assert [source.lines for source in scan_text(text)] == [text.splitlines()]
