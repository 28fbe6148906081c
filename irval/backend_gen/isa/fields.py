"""A field: where a value lies in an instruction or a descriptor, and how it is coded. It both reads and writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from irval.backend_gen.isa.errors import DecodeError, EncodeError

Values = Sequence[Any] | Mapping[int, Any]
BOOLEAN = (False, True)


class Field:
    """`bits` lists the value's pieces from the highest down: `"95:80"`, `"47"`, or `"z6"` for six implied zeros.

    `values` gives the meaning of each code, and a code that it lacks is reserved. Without it, the code is the value.
    """

    __slots__ = ("_code_bits", "_codes", "_pieces", "_sign", "_values", "mask", "name")

    def __init__(self, name: str, bits: str, values: Values | None = None, signed: bool = False) -> None:
        self.name = name
        # For each piece: its lowest bit in the word, a mask of its size, and its lowest bit in the code.
        pieces, width = [], 0
        for piece in reversed(bits.split()):
            if piece.startswith("z"):
                width += int(piece[1:])
                continue
            high, _, low = piece.partition(":")
            start = int(low or high)
            size = int(high) - start + 1
            pieces.append((start, (1 << size) - 1, width))
            width += size
        self._pieces = tuple(pieces)
        self._code_bits = sum(ones << place for _, ones, place in pieces)
        self._sign = 1 << (width - 1) if signed else 0
        self.mask = sum(ones << start for start, ones, _ in pieces)
        # One list of values can serve several targets: a narrower field has only the first few.
        listed = enumerate(values) if isinstance(values, Sequence) else (values or {}).items()
        self._values = {code: value for code, value in listed if code <= self._code_bits}
        # Reversed, so that the lowest of several codes for one value is the one written.
        self._codes = {value: self._spread(code) for code, value in reversed(self._values.items())}

    def _spread(self, code: int) -> int:
        """The word that holds `code` in this field's pieces."""
        word = 0
        for start, ones, place in self._pieces:
            word |= (code >> place & ones) << start
        return word

    def code(self, word: int) -> int:
        """The field's bits in `word`, side by side."""
        code = 0
        for start, ones, place in self._pieces:
            code |= (word >> start & ones) << place
        return code

    def get(self, word: int) -> Any:
        """The value that `word` holds in this field."""
        code = self.code(word)
        if not self._values:
            return (code ^ self._sign) - self._sign  # Extends the sign, if there is one.
        if code not in self._values:
            raise DecodeError(f"{self.name} {code} is reserved")
        return self._values[code]

    def put(self, value: Any) -> int:
        """A word that holds `value` in this field and zeros elsewhere."""
        if self._codes:
            word = self._codes.get(value)
            if word is not None:
                return word
        elif isinstance(value, int) and not (value + self._sign) & ~self._code_bits:
            return self._spread(value)
        raise EncodeError(f"{self.name} cannot be {value!r}")


Fields = dict[str, Field]
