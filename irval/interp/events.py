"""What only the interpreter announces. `irval.launch.events` has the events that both engines share."""

from __future__ import annotations

from collections.abc import Sequence

from irval.interp.batch import Activation, Batch
from irval.ir import Call, Def, If, Instr, Jump
from irval.launch.events import Listener
from irval.launch.model import Array


class InstructionListener(Listener):
    """A listener that follows values through a shader. It may look at the batch, which it must leave as it is."""

    def before(self, batch: Batch, instr: Instr) -> None:
        """Called before the active lanes run an instruction other than a phi or a jump."""

    def after(self, batch: Batch, instr: Instr) -> None:
        """Called once they have. Its result is not yet among the values."""

    def on_call(self, batch: Batch, call: Call, callee: Activation) -> None:
        """Called before the callee's first instruction."""

    def on_branch(self, batch: Batch, branch: If | Jump, condition: Def) -> None:
        """Called before the active lanes branch."""

    def on_edge(self, batch: Batch, copies: Sequence[tuple[Def, Def]], lanes: Array) -> None:
        """Called when the lanes in a mask enter a block. `copies` has each phi, and its source on this edge."""
