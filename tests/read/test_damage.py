"""No damage to a valid text raises anything but a diagnostic."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

import irval
from irval.ir import modernize
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.read.steps import step_cache
from tests.read.samples import SAMPLES

TOKEN = re.compile(r"\w+|\s+|.")
VOCABULARY = sorted({token for text in SAMPLES.values() for token in TOKEN.findall(text)} | {"", "99999999999", "??"})


@st.composite
def damaged(draw):
    lines = SAMPLES[draw(st.sampled_from(sorted(SAMPLES)))].splitlines()
    for _ in range(draw(st.integers(1, 4))):
        at, other = (draw(st.integers(0, len(lines) - 1)) for _ in range(2))
        kind = draw(st.sampled_from(["delete", "swap", "repeat", "cut", "token", "token", "number", "number"]))
        tokens = TOKEN.findall(lines[at]) or [""]
        numbers = [place for place, token in enumerate(tokens) if token[-1:].isdigit()]
        if kind == "delete":
            del lines[at]
        elif kind == "swap":
            lines[at], lines[other] = lines[other], lines[at]
        elif kind == "repeat":
            lines.insert(at, lines[other])
        elif kind == "cut":
            lines[at] = lines[at][: draw(st.integers(0, len(lines[at])))]
        elif kind == "number" and numbers:
            place = draw(st.sampled_from(numbers))
            tokens[place] = tokens[place].rstrip("0123456789") + str(draw(st.integers(0, 20)))
            lines[at] = "".join(tokens)
        else:
            tokens[draw(st.integers(0, len(tokens) - 1))] = draw(st.sampled_from(VOCABULARY))
            lines[at] = "".join(tokens)
    return "\n".join(lines)


def read(text):
    return [parse_source(source) for source in scan_text(text)]


@settings(max_examples=250)
@given(damaged())
def test_damage_gives_diagnostics_with_lines(text):
    for shader in read(text):
        report = irval.validate(shader)
        assert all(1 <= diagnostic.line <= text.count("\n") + 1 for diagnostic in report.diagnostics)
        assert all(error.rule in report.annotated() for error in report.errors)
        modernize(shader)
        assert irval.to_text(shader)


@settings(max_examples=200)
@given(damaged())
def test_whatever_parses_prints_to_a_fixed_point(text):
    for shader in read(text):
        if not shader.source.problems:
            printed = irval.to_text(shader)
            assert "".join(map(irval.to_text, read(printed))) == printed


@settings(max_examples=100)
@given(damaged())
def test_remembered_shapes_change_nothing(text):
    def outcome():
        return [(shader.source.problems, irval.to_text(shader)) for shader in read(text)]

    for sample in SAMPLES.values():
        read(sample)
    with_memory = outcome()
    step_cache.forget()
    assert outcome() == with_memory
