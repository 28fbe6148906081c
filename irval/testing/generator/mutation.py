"""Shaders that are like real ones: a dump with a few small edits, each of which keeps it valid."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile, takewhile
from pathlib import Path

from attrs import define

from irval.errors import InputError
from irval.interp.checking import check
from irval.interp.runner import run
from irval.interp.seeded_run import runnable_launch
from irval.ir import Alu, Def, Instr, Intrinsic, Shader, Src, modernize
from irval.ir.builder import Builder, swizzle
from irval.ir.cfg import renumber
from irval.ir.clone import clone, clone_instr
from irval.ir.rewrite import block_of, replace, set_sources
from irval.launch.faults import Fault
from irval.launch.model import Launch
from irval.read import parse_log
from irval.testing.generator import Generated
from irval.testing.generator.choices import Choices, Item
from irval.text import shown_path
from irval.validate import validate

EDITS = 6
_MAX_STEPS = 10_000
# The opcodes of a family have one signature.
_FAMILIES = (
    ("iadd", "isub", "imul", "iand", "ior", "ixor", "imin", "imax", "umin", "umax"),
    ("udiv", "umod", "idiv", "irem", "imod"),
    ("ishl", "ishr", "ushr"),
    ("ineg", "inot", "iabs"),
    ("ieq", "ine", "ilt", "ige", "ult", "uge"),
    ("fadd", "fsub", "fmul", "fmin", "fmax"),
    ("fneg", "fabs", "fsat", "ffloor", "fceil", "ftrunc"),
    ("feq", "fneu", "flt", "fge"),
)
_FAMILY_OF = {op: family for family in _FAMILIES for op in family}
_INTEGERS = (0, 1, 2, 4, -1, 3, 8, 16, 31, 32, 255)
_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.0, -0.0, 255.0)


def _is_plain(instr: Instr) -> bool:
    """Whether it is arithmetic on numbers, of a kind that has a family."""
    return isinstance(instr, Alu) and instr.op in _FAMILY_OF and instr.srcs[0].value.bit_size > 1


def _is_access(instr: Instr) -> bool:
    return isinstance(instr, Intrinsic) and instr.op.startswith(("load_", "store_"))


def _change_opcode(instr: Instr, choices: Choices) -> None:
    assert isinstance(instr, Alu)
    replace(instr, Builder.before(instr).alu(choices.one_of(_FAMILY_OF[instr.op]), *instr.srcs))


def _set_operand(instr: Instr, value: Def, position: int) -> None:
    assert instr.dest is not None
    srcs = [Src(src.value, src.swizzle) for src in instr.srcs]
    srcs[position] = swizzle(value, [index % value.num_components for index in range(instr.dest.num_components)])
    set_sources(instr, srcs)


def _use_constant(instr: Instr, choices: Choices) -> None:
    assert isinstance(instr, Alu)
    number = choices.one_of(_FLOATS if instr.op.startswith("f") else _INTEGERS)
    _set_operand(instr, Builder.before(instr).const(number, instr.srcs[-1].value.bit_size), -1)


def _use_earlier_value(instr: Instr, choices: Choices) -> None:
    position = choices.below(len(instr.srcs))
    earlier = takewhile(lambda other: other is not instr, block_of(instr))
    sources = [src.value for other in (*earlier, instr) if isinstance(other, Alu) for src in other.srcs]
    fitting = [value for value in reversed(sources) if value.bit_size == instr.srcs[position].value.bit_size]
    _set_operand(instr, choices.one_of(fitting), position)


def _repeat(instr: Instr, choices: Choices) -> None:
    """Do it again a little later. The last instruction of the block to use its result then uses the new one."""
    later = list(dropwhile(lambda other: other is not instr, block_of(instr)))[1:]
    users = [other for other in later if isinstance(other, Alu) and any(src.value is instr.dest for src in other.srcs)]
    if instr.dest is None:
        Builder.after(instr).insert(clone_instr(instr))
    elif users:
        copy = Builder.before(users[-1]).insert(clone_instr(instr)).dest
        assert copy is not None
        srcs = [Src(copy if src.value is instr.dest else src.value, src.swizzle) for src in users[-1].srcs]
        set_sources(users[-1], srcs)


_EDITS: Sequence[tuple[Callable[[Instr], bool], Callable[[Instr, Choices], None]]] = (
    (_is_plain, _change_opcode),
    (_is_plain, _use_constant),
    (_is_plain, _use_earlier_value),
    (_is_plain, _repeat),
    (_is_access, _repeat),
)


@define(eq=False, slots=False)
class Model:
    """A real shader."""

    shader: Shader

    @cached_property
    def launch(self) -> Launch | None:
        """Made-up inputs on which it ends without a fault, if there are any."""
        with suppress(InputError, Fault):
            launch = runnable_launch(self.shader, 0).launch
            run(self.shader, launch, max_steps=_MAX_STEPS)
            return launch
        return None

    @cached_property
    def _complaints(self) -> int:
        assert self.launch is not None
        return len(check(self.shader, self.launch, max_steps=_MAX_STEPS).reports)

    def mutant(self, plan: Sequence[bytes]) -> Shader:
        """It with the plan's edits, less as many of the last as it takes to stay as sound as it was."""
        edits = [data for data in plan if any(data)]
        while edits:
            edited = _edited(self.shader, edits)
            if self._is_sound(edited):
                return edited
            del edits[len(edits) // 2 :]
        return clone(self.shader)

    def _is_sound(self, shader: Shader) -> bool:
        assert self.launch is not None
        try:
            is_valid = validate(shader, edited=True).ok
            return is_valid and len(check(shader, self.launch, max_steps=_MAX_STEPS).reports) <= self._complaints
        except (InputError, Fault):
            return False


def _edited(original: Shader, edits: Sequence[bytes]) -> Shader:
    shader = clone(original)
    for data in edits:
        choices = Choices(data)
        applies, edit = choices.one_of(_EDITS)
        if found := [instr for function in shader.impls for instr in function.instructions() if applies(instr)]:
            edit(_one_of_many(found, choices), choices)
    for function in shader.impls:
        renumber(function)
    return shader


def _one_of_many(items: Sequence[Item], choices: Choices) -> Item:
    """One byte would reach only some of a long list."""
    return items[(choices.byte() << 8 | choices.byte()) * len(items) >> 16]


def load_models(path: str | os.PathLike[str]) -> list[Model]:
    """The valid shaders of a dump, of a log, or of the files in a folder. The first one is sure to run."""
    paths = sorted(each for each in Path(path).rglob("*") if each.is_file()) if Path(path).is_dir() else None
    shaders = [*parse_log(path)] if paths is None else [shader for each in paths for shader in _shaders_in(each)]
    models = [Model(shader) for shader in shaders if validate(shader).ok]
    for model in models:
        modernize(model.shader)
    if runnable := list(dropwhile(lambda model: model.launch is None, models)):
        return runnable
    raise InputError(f"{shown_path(path)}: none of its {len(shaders)} shaders is valid and runs on made-up inputs")


def _shaders_in(path: Path) -> list[Shader]:
    """A folder may hold other files too."""
    try:
        return list(parse_log(path))
    except InputError:
        return []


def mutate(models: Sequence[Model], grid: bytes, plan: Sequence[bytes], turn: int = 0) -> Generated:
    """A mutant of the model that `grid` picks, or of the next one that runs. Each `turn` picks further on."""
    first = (models.index(_one_of_many(models, Choices(grid))) + turn * (len(models) // 3 + 1)) % len(models)
    model, launch = next((model, model.launch) for model in (*models[first:], models[0]) if model.launch)

    def relatives() -> Iterator[Generated]:
        yield mutate(models, grid, plan, turn + 1)

    return Generated(model.mutant(plan), launch, relatives)
