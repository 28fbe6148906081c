"""The ways in which a loop can count. Each is played through here first, so its number of rounds is known."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from itertools import islice

from attrs import evolve, frozen

from irval.ir import Def
from irval.ir.builder import Builder
from irval.testing.generator.choices import Choices

_STEPS = (
    *[("iadd", 1)] * 9,
    *[("iadd", 2), ("iadd", 3), ("iadd", -1)] * 2,
    *[("iadd", 4), ("iadd", -2), ("isub", 1), ("imul", 2), ("ishl", 1), ("ushr", 1)],
)
_STARTS = (0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 5, 8, -1, -2, -3, -5)
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "iadd": operator.add,
    "isub": operator.sub,
    "imul": operator.mul,
    "ishl": operator.lshift,
    "ushr": operator.rshift,
}
_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "ge": operator.ge,
    "lt": operator.lt,
    "eq": operator.eq,
    "ne": operator.ne,
}
_TESTS = ("uge", "ige", "uge", "ige", "ult", "ilt", "ult", "ilt", "ieq", "ine")


@frozen
class Counting:
    """How a loop's counter starts, moves and is tested. By default, as in `for (i = 0; i < limit; i++)`."""

    limit: int
    start: int = 0
    step: tuple[str, int] = ("iadd", 1)
    bits: int = 32
    test: str = "uge"
    limit_first: bool = False
    tests_following: bool = False
    """Whether the test looks at the counter's next value."""
    leaves_if: bool = True

    def advance(self, b: Builder, counter: Def) -> Def:
        return b.alu(self.step[0], counter, self.step[1])

    def compare(self, b: Builder, value: Def, limit: Def) -> Def:
        return b.alu(self.test, *((limit, value) if self.limit_first else (value, limit)))

    def tested(self) -> Iterator[int]:
        """The values that the test sees, as unsigned numbers."""
        (op, amount), value = self.step, self.start % (1 << self.bits)
        while True:
            following = _ARITHMETIC[op](value, amount) % (1 << self.bits)
            yield following if self.tests_following else value
            value = following

    def holds(self, value: int) -> bool:
        bias = 1 << (self.bits - 1) if self.test[0] == "i" else 0  # Adding it turns signed order into unsigned.
        left, right = ((number + bias) % (1 << self.bits) for number in (value, self.limit))
        return _RELATIONS[self.test[1:]](*((right, left) if self.limit_first else (left, right)))

    def rounds(self, most: int) -> int | None:
        """How often the test lets the loop go on. None if that is more than `most`."""
        values = islice(self.tested(), most + 1)
        return next((index for index, value in enumerate(values) if self.holds(value) == self.leaves_if), None)


def choose_counting(choices: Choices, rounds: int, bits: int, *, tests_following: bool) -> Counting:
    """A way to count that goes on about `rounds` times, and at most once more."""
    plain = Counting(rounds + tests_following, bits=bits, tests_following=tests_following)
    start = choices.one_of((*_STARTS, (1 << (bits - 1)) - 2))
    shape = evolve(plain, start=start, step=choices.one_of(_STEPS), test=choices.one_of(_TESTS))
    # A limit that the counter steps over is what a trip count must round up for.
    limit = next(islice(shape.tested(), rounds, None)) + choices.one_of((0, 0, -1, 1))
    limit_first = choices.chance(0.25)
    options = [evolve(shape, limit=limit, limit_first=limit_first, leaves_if=leaves_if) for leaves_if in (True, False)]
    fitting = [option for option in options if option.rounds(rounds + 1) in (rounds, rounds + 1, max(rounds - 1, 1))]
    return fitting[0] if fitting else plain
