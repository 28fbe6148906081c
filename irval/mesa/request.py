"""The commands of a request to the shim, as `native/load.c` reads them."""

from __future__ import annotations

from irval.mesa.declarations import Declarations, Undeclared, fits
from irval.mesa.spellings import Fields, Value

NULL, OPTIONS, SHADER = range(3)
"""The objects that every request starts with."""


class Request:
    """Each method may raise `Undeclared`. A `struct` is the C type of the current object."""

    def __init__(self, declared: Declarations) -> None:
        self.declared = declared
        self.commands: list[str] = []
        self.next_object = SHADER + 1
        self.line = 0
        """The user's line that the commands are now for."""

    def command(self, name: str, *words: int | str) -> None:
        self.commands.append(" ".join([name, *map(str, words)]))

    def make(self, name: str, *words: int | str, count: int = 1) -> int:
        """A command that makes objects. Returns the number of the first."""
        self.command(name, *words)
        self.next_object += count
        return self.next_object - count

    def allocate(self, struct: str, count: int = 1, owner: int = SHADER) -> int:
        return self.make("bytes", owner, self.declared.named(struct).bits // 8 * count)

    def set(self, struct: str, fields: Fields, start: int = 0) -> None:
        """`start` is the bit of the current object at which the struct lies."""
        for path, value in fields.items():
            field = self.declared.field(struct, path)
            self.set_bits(start + field.start, field.bits, value, path)

    def set_bits(self, start: int, bits: int, value: Value, name: str) -> None:
        number = self.declared.value(value)
        if not fits(number, bits):
            raise Undeclared(f"only {bits} bits for `{name}`, which is {value}")
        self.commands.append(f"set {start} {bits} {number}")

    def set_text(self, struct: str, path: str, text: str | bytes, start: int = 0) -> None:
        self.command("text", (start + self.declared.field(struct, path).start) // 8, encoded(text))

    def link(self, struct: str, path: str, target: int, start: int = 0) -> None:
        """Point a field at another object."""
        self.command("link", (start + self.declared.field(struct, path).start) // 8, target)


def encoded(text: str | bytes | None) -> str:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return "-" if data is None else "x" + data.hex()
