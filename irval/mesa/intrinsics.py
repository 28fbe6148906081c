"""An intrinsic as one build has it. Versions differ in the names of some, and in the indices of many."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from irval.ir import ops
from irval.ir.index_defaults import default_indices, telling_indices
from irval.ir.index_values import BARE, IndexValue, typed_index
from irval.ir.nodes import Def, Intrinsic
from irval.mesa.declarations import Undeclared
from irval.mesa.errors import Refused
from irval.text import plural


class Signature(NamedTuple):
    """What an intrinsic takes and gives in a build. A width of 0 is the instruction's own."""

    srcs: list[int]
    result: int
    """-1 if there is none."""
    indices: dict[str, int]
    """The slot of each."""

    def data(self, instr: Intrinsic) -> Def | None:
        """The value whose width is the instruction's own, if there is one."""
        if self.result == 0:
            return instr.dest
        return instr.srcs[self.srcs.index(0)].value if 0 in self.srcs else None


def as_built(instr: Intrinsic, signatures: Mapping[str, Signature]) -> Intrinsic:
    """A copy with the build's name for it and the build's indices. It is in no block, and is no use of its sources."""
    op, indices = _respelled(instr, signatures)
    signature = signatures[op]
    if len(signature.srcs) != len(instr.srcs) or (signature.result < 0) != (instr.dest is None):
        result = "no result" if signature.result < 0 else "a result"
        raise Refused(f"in this Mesa, @{op} has {plural(len(signature.srcs), 'source')} and {result}", instr.line)
    indices = _with_named_float_controls(indices, signature)
    # Transform feedback is in one index or two, which the spelling of indices settles.
    foreign = [name for name in indices if name not in signature.indices and name != "io_xfb2"]
    for name in foreign:
        if name in telling_indices(instr):
            raise Undeclared(f"no index `{name}` in @{op}")
    data = signature.data(instr) or instr.dest or Def(32)
    defaults = default_indices(data.bit_size, data.num_components)
    own = {name: defaults[name] for name in signature.indices if name in defaults}
    own |= {name: value for name, value in indices.items() if name not in foreign}
    return Intrinsic(instr.dest, instr.srcs, op, own, line=instr.line)


def _with_named_float_controls(indices: dict[str, IndexValue], signature: Signature) -> dict[str, IndexValue]:
    """Mesa prints `fp_math_ctrl` as bare words, such as `exact, preserve:inf,nan`, or `fp-fast-math` for none."""
    indices = {name: value for name, value in indices.items() if name != "fp-fast-math"}
    if "fp_math_ctrl" not in signature.indices:
        return indices
    words = [name for name, value in indices.items() if value is BARE and not name.startswith("coopmat")]
    return {name: value for name, value in indices.items() if name not in words} | {"fp_math_ctrl": ",".join(words)}


def _respelled(instr: Intrinsic, signatures: Mapping[str, Signature]) -> tuple[str, dict[str, IndexValue]]:
    if instr.op in signatures:
        return instr.op, instr.indices
    name, indices = instr.op, {name: typed_index(name, value) for name, value in instr.indices.items()}
    if newer := ops.intrinsic(name).respelling:
        name, indices = newer.name, indices | _typed(newer.indices)
        if name in signatures:
            return name, indices
    for own in signatures:
        older = ops.intrinsic(own).respelling
        if older and older.name == name and _typed(older.indices).items() <= indices.items():
            return own, {name: value for name, value in indices.items() if name not in older.indices}
    raise Undeclared(f"no intrinsic @{instr.op}")


def _typed(indices: Mapping[str, str]) -> dict[str, IndexValue]:
    return {name: typed_index(name, text) for name, text in indices.items()}
