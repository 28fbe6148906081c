"""What is remembered from earlier lines and dumps never changes a verdict."""

import random
import re

import pytest
from attrs import astuple

import irval
from irval.ir import Alu, Def, Src
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.read.steps import step_cache
from irval.validate import state
from tests.read.samples import SAMPLES


class Forgetful(set):
    def add(self, shape):
        pass


def outcome(text):
    shaders = map(parse_source, scan_text(text))
    return [(irval.to_text(shader), irval.validate(shader, edited=False).diagnostics) for shader in shaders]


def altered(text, rng):
    """Some numbers and some padding changed, which is all that the shortcuts look past."""

    def alter(found):
        if rng.random() > 0.04:
            return found[0]
        if found[0].isspace():
            return " " * rng.randrange(3)
        return rng.choice([str(rng.randrange(10 ** len(found[0]))), "16", "64", "007", "12345678901"])

    return re.sub(r"[0-9]+| +(?=%)", alter, text)


@pytest.mark.parametrize("most_lines", [step_cache.MOST_LINES, 0], ids=["recent lines", "outlines"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_dump_is_judged_as_if_it_came_alone(name, most_lines, monkeypatch):
    rng = random.Random(name)
    texts = [SAMPLES[name], *(altered(SAMPLES[name], rng) for _ in range(5))]
    monkeypatch.setattr(step_cache, "MOST_LINES", most_lines)
    in_a_row = [outcome(text) for text in texts]
    step_cache.forget()
    monkeypatch.setattr(step_cache, "_LONGEST_SHAPE", -1)  # Nothing is remembered.
    monkeypatch.setattr(state, "_passed_shapes", lambda *_: Forgetful())
    assert [outcome(text) for text in texts] == in_a_row


def test_a_bare_word_does_not_excuse_an_unknown_index():
    def rules(index):
        text = f"impl main {{\n32 %0 = @cmat_length () ({index})\n}}"
        return [each.rule for each in irval.validate(irval.parse(text)).diagnostics]

    assert (rules("later"), rules("later=1")) == ([], ["unknown-index"])


def test_the_plain_alu_step_sets_every_field_as_the_constructors_do():
    text = "impl main {\n32x2 %0 = undefined\ndiv 32 %1 = fadd! %0.y, %0.x\n32 %2 = fneg %1\n}"
    before, read, after = irval.parse(text).entrypoint.instructions()
    built = Alu(Def(32, 1, 1, True), [Src(before.dest, (1,)), Src(before.dest, (0,))], "fadd", read.flags, line=3)

    def fields(instr):
        return [repr(astuple(node, recurse=False)) for node in (instr, instr.dest, *instr.srcs)]

    expected = fields(read)
    assert list(before.dest.uses) == read.srcs
    read.remove()
    after.block.insert(built, before=after)
    after.srcs[0].set(built.dest)
    assert fields(built) == expected


@pytest.mark.parametrize("form", ["t#{}", "a b#{}", "ssa_{0}#{0}", "t#{0}#{0}", "t#{}x", "t#0{}"])
@pytest.mark.parametrize("tail", ["", " = { 0x00000001 }", " (1, 0, 0)"])
def test_variables_that_differ_only_in_a_number_keep_their_names(form, tail):
    names = [form.format(number) for number in (1, 2, 345)]
    declarations = "".join(f"decl_var uniform INTERP_MODE_NONE none uint {name}{tail}\n" for name in names)
    derefs = "".join(f"32 %{at} = deref_var &{name} (uniform uint)\n" for at, name in enumerate(names))
    shader = irval.parse(f"{declarations}impl main {{\n{derefs}}}")
    assert [variable.name for variable in shader.variables] == names
    assert [deref.var for deref in shader.entrypoint.instructions()] == shader.variables
