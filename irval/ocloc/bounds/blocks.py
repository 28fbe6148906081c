"""The basic blocks of a SPIR-V function, and which of them dominate which."""

from collections import defaultdict
from functools import reduce
from operator import and_

from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Function, Instruction, Module


class Blocks:
    """`code` has each block's instructions by its label, in the function's order. Each list starts with the label."""

    def __init__(self, module: Module, function: Function) -> None:
        self.code: dict[int, list[Instruction]] = {}
        block: list[Instruction] = []
        for instruction in function.body:
            if instruction.opcode == Op.Label:
                block = self.code[instruction.result] = []
            block.append(instruction)
        self.entry = next(iter(self.code))
        successors = {label: _successors(module, code) for label, code in self.code.items()}
        reachable = _reverse_postorder(self.entry, successors)
        self.in_order = list(dict.fromkeys([*reachable, *self.code]))
        """The labels, each after those of its dominators."""
        self._bits = {label: 1 << position for position, label in enumerate(self.in_order)}
        self._dominators = self._dominator_sets(reachable, successors)

    def dominates(self, first: int, second: int) -> bool:
        return bool(self._dominators.get(second, 0) & self._bits[first])

    def _dominator_sets(self, reachable: list[int], successors: dict[int, list[int]]) -> dict[int, int]:
        predecessors = defaultdict(list)
        for label in reachable:
            for successor in successors[label]:
                predecessors[successor].append(label)
        every_block = -1
        sets = dict.fromkeys(reachable, every_block) | {self.entry: self._bits[self.entry]}
        before = None
        while sets != before:
            before = dict(sets)
            for label in reachable[1:]:
                sets[label] = self._bits[label] | reduce(and_, (sets[each] for each in predecessors[label]))
        return sets


def _successors(module: Module, code: list[Instruction]) -> list[int]:
    for instruction in reversed(code):
        match instruction.opcode, instruction.operands:
            case Op.Branch, [target]:
                return [target]
            case Op.BranchConditional, [_, if_true, if_false, *_]:
                return [if_true, if_false]
            case Op.Switch, [selector, default, *cases]:
                literal_words = 2 if module.bits(module[selector].type) > 32 else 1
                return [default, *cases[literal_words :: literal_words + 1]]
    return []


def _reverse_postorder(entry: int, successors: dict[int, list[int]]) -> list[int]:
    finished, seen, stack = [], {entry}, [(entry, iter(successors[entry]))]
    while stack:
        label, rest = stack[-1]
        following = next((each for each in rest if each not in seen), None)
        if following is None:
            finished.append(label)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return finished[::-1]
