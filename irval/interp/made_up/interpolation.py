"""How a fragment shader interpolates its inputs. A run cannot show that: it has one sample, and one value of each."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from irval.interp.made_up.survey import Survey
from irval.interp.operands import has_source, source
from irval.ir import Intrinsic, Variable
from irval.ir.indices import name_index

_MODES = {"FLAT": "flat", "2": "flat", "NOPERSPECTIVE": "noperspective", "3": "noperspective"}
"""By name, and by the number that older dumps print. Any other is smooth."""
_PLACES = ("centroid", "sample", "offset")


class Manner(NamedTuple):
    mode: str
    place: str = ""

    def __str__(self) -> str:
        return f"{self.mode} at the {self.place}" if self.place else self.mode


class Manners:
    """Those in which one shader reads each component of its inputs, as far as its text shows."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._of: dict[tuple[str, int], set[Manner]] = defaultdict(set)

    def add_variable(self, variable: Variable, cells: list[tuple[str, int]]) -> None:
        roots = self._survey.program.roots
        for load in self._survey.intrinsics:
            if any(roots.get(src.value) is variable for src in load.srcs):
                words = load.op.split("_") if load.op.startswith("interp_") else variable.qualifiers
                place = next((place for place in _PLACES if place in words), "")
                for cell in cells:
                    self._of[cell].add(_manner(variable.interpolation or "", place))

    def add_lowered(self, load: Intrinsic, cell: tuple[str, int]) -> None:
        """A `load_input` is flat only for some drivers, so it says nothing."""
        maker = source(load, "barycentric").value.instr if has_source(load, "barycentric") else None
        if isinstance(maker, Intrinsic) and maker.op.startswith("load_barycentric_"):
            place = maker.op.rpartition("_")[2]
            if place in ("pixel", *_PLACES):
                self._of[cell].add(_manner(name_index(maker, "interp_mode"), "" if place == "pixel" else place))

    def changed_in(self, later: Manners) -> str:
        """Words for an input that the later shader reads in a manner that this one does not, or else none."""
        for (slot, component), manners in later._of.items():
            if (known := self._of.get((slot, component))) and manners - known:
                change = f"{slot} is {min(known)} in the first shader and {min(manners - known)} in the second"
                return f"{change}, which a run cannot tell apart"
        return ""


def _manner(stated_mode: str, place: str) -> Manner:
    mode = _MODES.get(stated_mode.removeprefix("INTERP_MODE_"), "smooth")
    return Manner(mode, "" if mode == "flat" else place)
