"""What Mesa 26 says of an ALU instruction's floats, in a comment such as `// exact, preserve:inf,nan`."""

from __future__ import annotations

from attrs import frozen


@frozen
class FpMath:
    """Its `str` is the comment's text. It is false if it asks for nothing."""

    restrictions: tuple[str, ...] = ()
    """`exact`, or a part of it: `no-contract`, `no-reassoc`, `no-transform`."""
    preserved: tuple[str, ...] = ()
    """Of `sz` (the sign of zero), `inf` and `nan`."""

    @classmethod
    def parse(cls, text: str) -> FpMath:
        before, _, preserved = "".join(text.removeprefix("//").split()).partition("preserve:")
        return cls(_words(before), _words(preserved))

    @property
    def exact(self) -> bool:
        return "exact" in self.restrictions

    def __bool__(self) -> bool:
        return bool(self.restrictions or self.preserved)

    def __str__(self) -> str:
        parts = list(self.restrictions)
        if self.preserved:
            parts.append("preserve:" + ",".join(self.preserved))
        return ", ".join(parts)


def _words(text: str) -> tuple[str, ...]:
    return tuple(word for word in text.split(",") if word)


NO_FP_MATH = FpMath()
