"""Constant subscripts that are out of range in a local or constant variable, such as `m[0][4]` of an `int m[2][4]`.

The front end folds such an address into the same thing as the sound `m[1][0]` or `((int *)m)[4]`. Only its warning
tells them apart.
"""

import re
from collections.abc import Iterator

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.origins import Subscript, selected
from irval.ocloc.bounds.regions import Regions
from irval.ocloc.bounds.survey import POINTER_CHAINS, is_constant_address
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction, Module

_WARNING = re.compile(r":(\d+):(\d+): warning: array index (-?\d+) is (?:past the end|before the beginning) of")


def folded_subscripts(build: Builder, layout: Layout, regions: Regions, warnings: str) -> dict[Instruction, Subscript]:
    """The subscript that each load or store had in the source, for those that the front end warned of."""
    found = {}
    for line, column, index in (map(int, each) for each in _WARNING.findall(warnings)):
        # A load is placed at its expression, and a store at the `=` after it.
        candidates = [
            (place, access, length)
            for place, access in _constant_accesses(build.module, line)
            for length in _lengths_that_fit(build, layout, regions, access, index)
            if place >= column
        ]
        if candidates:
            _, access, length = min(candidates, key=lambda each: each[0])
            found[access] = Subscript(build.constant(index), length)
    return found


def _constant_accesses(module: Module, line: int) -> Iterator[tuple[int, Instruction]]:
    """The loads and stores of a line that index a variable by constants, each with its column."""
    column = None
    for each in (each for function in module.functions for each in function.body):
        if each.opcode == Op.Line:
            column = each.operands[2] if each.operands[1] == line else None
        elif column is not None and each.opcode in (Op.Load, Op.Store):
            pointer = module[each.operands[0]]
            if pointer.opcode in POINTER_CHAINS and is_constant_address(module, pointer.opcode, pointer.operands):
                yield column, each


def _lengths_that_fit(build: Builder, layout: Layout, regions: Regions, access: Instruction, index: int) -> list[int]:
    """The lengths of the arrays on the way to the access whose subscript may be what is left of `index`."""
    base, _, *indices = build.module[access.operands[0]].operands
    subscripts = selected(build, layout, regions.of_null(), layout.pointee(base), indices).subscripts
    return [
        length
        for value, length in reversed(subscripts)
        if index not in range(length) and build.widen(value) in (build.constant(index), build.constant(index % length))
    ]
