"""Unrolls in full each loop whose exits all compare a counter with a constant."""

import operator

from attrs import frozen
from memory import instructions_in, signed

from irval.ir import Alu, Block, CFNode, Def, Function, If, Intrinsic, Loop, Phi, Src
from irval.ir.clone import Cloner
from irval.ir.nodes import walk
from irval.ir.rewrite import (
    Cursor,
    constant,
    enclosing_loop,
    first_block,
    insert_nodes,
    last_block,
    neighbour,
    remove,
    replace,
    replace_uses,
    unwrap,
)
from irval.passes import FunctionPass

BUGS = {
    "rounds_down": "is one trip short where the step does not divide the distance",
    "unsigned_counter": "counts the trips of a signed comparison as if it were unsigned",
    "tests_old_counter": "takes a test of the stepped counter for a test of the phi",
    "phis_in_turn": "updates the header's phis one after the other, which breaks a swap",
    "stale_exit_values": "gives the code after the loop the phis of the trip before the last",
    "drops_last_header": "leaves out the stores between the last trip's start and its exit",
    "drops_break_branch": "leaves out the stores in the branch that breaks",
    "drops_unknown_exits": "removes an exit whose trip count it does not know",
}
MAX_TRIPS = 16
MAX_INSTRUCTIONS = 1000
_COMPARISONS = {
    "ilt": operator.lt,
    "ult": operator.lt,
    "ige": operator.ge,
    "uge": operator.ge,
    "ieq": operator.eq,
    "ine": operator.ne,
}


@frozen
class Exit:
    """An if directly in a loop, of which one branch is a single block that breaks."""

    node: If
    leaving: list[CFNode]
    staying: list[CFNode]


@frozen
class Unroll(FunctionPass):
    bug: str = ""

    def run(self, function: Function) -> bool:
        inner_first = [node for node in function.nodes() if isinstance(node, Loop)][::-1]
        progress = [self.try_loop(loop) for loop in inner_first]
        return any(progress)

    def try_loop(self, loop: Loop) -> bool:
        exits = _exits(loop)
        counts = [self.count_trips(loop, each) for each in exits]
        known = [count for count in counts if count is not None]
        if not known or (None in counts and self.bug != "drops_unknown_exits"):
            return False
        trips = min(known)
        if trips * len(list(instructions_in([loop]))) > MAX_INSTRUCTIONS:
            return False
        taken = exits.pop(counts.index(trips))
        for other in exits:
            unwrap(other.node, other.staying)
        self.unroll(loop, taken, trips)
        return True

    def count_trips(self, loop: Loop, way_out: Exit) -> int | None:
        """How often control passes an exit before it leaves by it."""
        test, leaves_on = way_out.node.condition.value.instr, way_out.leaving is way_out.node.then_body
        while isinstance(test, Alu) and test.op == "inot" and test.dest.num_components == 1:
            test, leaves_on = test.srcs[0].value.instr, not leaves_on
        if not isinstance(test, Alu) or test.op not in _COMPARISONS or test.dest.num_components != 1:
            return None
        left, right = (self.progression(loop, src) for src in test.srcs)
        if left is None or right is None:
            return None
        bits = test.srcs[0].value.bit_size
        is_signed = test.op in ("ilt", "ige") and self.bug != "unsigned_counter"
        for trip in range(MAX_TRIPS + 1):
            x, y = ((start + trip * step) % (1 << bits) for start, step in (left, right))
            if is_signed:
                x, y = signed(x, bits), signed(y, bits)
            if _COMPARISONS[test.op](x, y) == leaves_on:
                distance, step = signed(left[0] - right[0], bits), signed(left[1] - right[1], bits)
                overshot = trip > 0 and step != 0 and distance % step != 0
                return trip - 1 if self.bug == "rounds_down" and overshot else trip
        return None

    def progression(self, loop: Loop, src: Src) -> tuple[int, int] | None:
        """A scalar's value in the first trip, and what each trip adds."""
        if number := constant(src):
            return number[0], 0
        value, ahead = _plus_constant(src.value)
        phi = value.instr
        if not isinstance(phi, Phi) or phi.block is not loop.body[0] or value.num_components != 1:
            return None
        initial, following = _incoming(loop, phi)
        start, (stepped, step) = constant(initial), _plus_constant(following)
        if start is None or stepped is not value:
            return None
        return start[0] + (0 if self.bug == "tests_old_counter" else ahead), step

    def unroll(self, loop: Loop, way_out: Exit, trips: int) -> None:
        for phi in (*neighbour(way_out.node, 1).phis, *neighbour(loop, 1).phis):
            replace(phi, phi.srcs[0].value)
        carried = {phi.dest: _incoming(loop, phi) for phi in first_block(loop.body).phis}
        for instr in (*first_block(loop.body).phis, last_block(way_out.leaving).jump):
            assert instr is not None
            instr.remove()
        position = loop.body.index(way_out.node)
        head, tail = loop.body[:position], loop.body[position + 1 :]

        values = {phi: initial for phi, (initial, _) in carried.items()}
        previous = {}
        for _ in range(trips):
            previous = {phi: values[phi] for phi in carried}
            for part in (head, way_out.staying, tail):
                values = _copy_before(loop, part, values)
            old = values if self.bug == "phis_in_turn" else dict(values)
            for phi, (_, following) in carried.items():
                values[phi] = old.get(following, following)
        values = _copy_before(loop, head, values, stores=self.bug != "drops_last_header")
        values = _copy_before(loop, way_out.leaving, values, stores=self.bug != "drops_break_branch")
        if self.bug == "stale_exit_values":
            values |= previous
        for original, copy in values.items():
            replace_uses(original, copy)
        remove(loop)


def _exits(loop: Loop) -> list[Exit]:
    """A loop's exits in order, or none if it has a break or a continue of any other form."""
    exits = [
        Exit(node, leaving, staying)
        for node in loop.body
        if isinstance(node, If)
        for leaving, staying in (node.bodies, node.bodies[::-1])
        if len(leaving) == 1 and _jump_kind(leaving[0]) == "break" and not _jump_kind(staying[-1])
    ]
    jumps = [
        node for node in walk(loop.body) if _jump_kind(node) in ("break", "continue") and enclosing_loop(node) is loop
    ]
    return exits if len(jumps) == len(exits) and not loop.continue_body and not _jump_kind(loop.body[-1]) else []


def _jump_kind(node: CFNode) -> str:
    return node.jump.kind if isinstance(node, Block) and node.jump else ""


def _incoming(loop: Loop, phi: Phi) -> tuple[Def, Def]:
    """What a phi of the header gets from before the loop, and from the end of a trip."""
    values = {src.pred: src.value for src in phi.srcs}
    return values[neighbour(loop, -1)], values[last_block(loop.body)]


def _plus_constant(value: Def) -> tuple[Def, int]:
    """A scalar as another value plus a constant, which may be 0."""
    instr = value.instr
    if isinstance(instr, Alu) and value.num_components == 1:
        if instr.op == "isub" and (number := constant(instr.srcs[1])):
            return instr.srcs[0].value, -number[0]
        if instr.op == "iadd":
            for x, y in (instr.srcs, instr.srcs[::-1]):
                if number := constant(y):
                    return x.value, number[0]
    return value, 0


def _copy_before(loop: Loop, part: list[CFNode], values: dict[Def, Def], stores: bool = True) -> dict[Def, Def]:
    """Copy a part of a loop to just before it. Returns `values`, with the latest copy of each value of that part."""
    cloner = Cloner(values)
    copy = cloner.region(part)
    if not stores:
        for instr in instructions_in(copy):
            if isinstance(instr, Intrinsic) and instr.op.startswith("store_"):
                instr.remove()
    insert_nodes(Cursor.before(loop), copy)
    return cloner.values
