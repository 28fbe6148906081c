"""No form of a valid dump is ever called invalid, and a form that loses nothing gives the same shader."""

import bz2
import gzip
import html
import lzma
import random
import tracemalloc
from functools import cache
from pathlib import Path

import pytest
from xopen import xopen

import irval
from irval.read.log.inputs import scan_file, scan_text
from irval.read.log.scanner import scan
from irval.read.reader import parse_source
from tests.read import forms
from tests.read.samples import BROKEN, CURRENT, MESA_19, MESA_22, VALID, impl
from tests.read.test_scanner import findings, shaders, statuses

MOST_LINES = 120


@cache
def valid_dumps():
    logs = sorted((Path(__file__).parents[1] / "dumps").glob("[0-9]*/*"))
    real = ["\n".join(source.lines) + "\n" for log in logs if len((source := next(scan_file(log))).lines) < MOST_LINES]
    assert len(real) > 10
    return [VALID, CURRENT, MESA_19, MESA_22, *real[:: len(real) // 10]]


def pasted(form):
    for seed, text in enumerate(valid_dumps() * 2):
        yield text, form(text, random.Random(seed))


@pytest.mark.parametrize("form", forms.WHOLE)
def test_a_form_that_loses_nothing_gives_the_same_shader(form):
    for text, paste in pasted(form):
        shader = irval.parse(paste)
        assert shader.source.problems == [], paste
        assert irval.to_text(shader) == irval.to_text(irval.parse(text)), paste


@pytest.mark.parametrize("form", forms.PARTIAL)
def test_part_of_a_valid_dump_is_never_invalid(form):
    found = [(status, paste) for _, paste in pasted(form) for status in statuses(paste)]
    assert len(found) > len(valid_dumps())
    assert [paste for status, paste in found if status == "invalid"] == []


@pytest.mark.parametrize("form", [*forms.WHOLE, forms.among_prose])
def test_a_fault_is_found_on_its_line_in_every_form(form):
    paste = form(BROKEN, random.Random(1))
    lines = [line for _, rule, line, _ in findings(paste) if rule == "alu-swizzle-range"]
    assert ["%6" in html.unescape(paste.split("\n")[line - 1]) for line in lines] == [True]


@pytest.mark.parametrize("size", [1, 7, 100])
def test_pieces_of_any_size_read_alike(size):
    text = forms.in_ci(forms.whole_diff(CURRENT, random.Random(0)), random.Random(0)).replace("\n", "\r\n")
    (whole,) = scan_text(text)
    (pieced,) = scan((text[start : start + size] for start in range(0, len(text), size)), "<text>")
    assert (pieced.lines, pieced.numbers) == (whole.lines, whole.numbers)


@pytest.mark.parametrize("start", ["```diff\n", ""])
def test_a_diff_marked_by_hand(start):
    text = f"{start} impl main {{\n 32 %0 = undefined\n-32 %1 = fneg %0\n+32 %1 = fneg %0.y\n }}\n"
    assert [finding[1:3] for finding in findings(text)] == [("alu-swizzle-range", 4 + bool(start))]


def test_a_diff_in_a_log_with_timestamps():
    lines = ["@@ -1,3 +1,3 @@", " impl main {", "-32 %0 = fneg %0", "+32 %0 = undefined", " }"]
    assert findings("".join(f"10:{at + 8}Z {line}\n" for at, line in enumerate(lines))) == []


def test_a_hunk_ends_where_its_count_says():
    assert statuses("@@ -1 +1 @@\n-a\n+b\n\n-- impl main {\n-- halt\n-- }\n") == ["valid"]


def test_html_may_break_lines_and_stress_words():
    paste = VALID.replace("\n", "<BR>").replace("fadd", "<b>fadd</b>")
    assert irval.to_text(irval.parse(paste)) == VALID


def test_a_progress_bar_over_a_statement_moves_no_line():
    assert findings(BROKEN.replace("(0x00000001)", "(0x00000001)\r 40%|##  |\r")) == findings(BROKEN)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf_16_that_was_appended_to_utf_8(tmp_path, encoding):
    (tmp_path / "a").write_bytes(VALID.encode() + BROKEN.replace("\n", "\r\n").encode(encoding))
    assert [irval.validate(shader).status for shader in irval.parse_log(tmp_path / "a")] == ["valid", "invalid"]


@pytest.mark.parametrize("width", range(20, 40, 3))
def test_narrow_mail(width):
    for text in (MESA_22, VALID.replace("main", "a_name_" * 8)):
        assert "invalid" not in statuses("\n".join(forms.wrap(text.splitlines(), width)))


def test_a_name_that_wraps_off_its_impl():
    name = "_Z" + "long" * 20
    assert irval.parse(f"> impl\n> {name}\n> {{\n> halt\n> }}\n").functions[0].name == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("suffix", ["", ".gz", ".xz", ".bz2", ".zst"])
def test_each_packing_and_encoding_under_any_name(tmp_path, suffix, encoding):
    path, mark = tmp_path / f"a.log{suffix}", "\ufeff" if encoding.endswith("be") else ""
    with xopen(path, "wb", threads=0) as file:
        file.write((mark + VALID.replace("\n", "\r\n")).encode(encoding))
    assert irval.to_text(irval.parse_file(path)) == VALID
    assert irval.to_text(irval.parse_file(path.rename(tmp_path / "unnamed"))) == VALID


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_an_archive_that_breaks_off_or_is_spoilt_is_an_error(tmp_path, module):
    packed = module.compress(VALID.encode())
    for content in (packed[:-9], packed[:40] + bytes(20) + packed[60:]):
        (tmp_path / "a").write_bytes(content)
        with pytest.raises(irval.InputError, match="cannot read"):
            list(scan_file(tmp_path / "a"))


@pytest.mark.parametrize("start", ["", "decl_var ", "@store_shared (%0) (", "32 %1 = load_const ("])
@pytest.mark.parametrize("unit", [".", "a_", "{"])
def test_a_long_line_needs_little_memory(start, unit):
    line = start + unit * 50_000
    shaders(impl("32 %0 = fneg ,"))  # Loads the parser.
    tracemalloc.start()
    try:
        sources = list(scan_text(f"{line}\n{impl(line, 'halt')}"))
        assert [parse_source(source) for source in sources]
        assert tracemalloc.get_traced_memory()[1] < 50 * len(line)
    finally:
        tracemalloc.stop()
