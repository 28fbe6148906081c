"""What the checkers must know of a shader's lines, and its Gen code will not show."""

from collections.abc import Iterator

from irval.backend_gen.binary.checks import Note
from irval.ir import Shader
from irval.ir.accesses import intrinsics_of
from irval.launch.nir_ordering import ordering_of, sharing_of


def notes_on(shader: Shader, file: str) -> Iterator[Note]:
    for instr in intrinsics_of(shader):
        if instr.op == "barrier":
            yield Note("fence", file, int(instr.line), ordering_of(instr))
        elif (sharing := sharing_of(instr)) != "plain":
            yield Note(sharing, file, int(instr.line))
