"""A shader's header: the `key: value` lines above its declarations."""

from __future__ import annotations

import re
from collections import UserDict
from collections.abc import Callable
from typing import TypeAlias

from attrs import frozen

_DECIMAL = re.compile(r"[0-9]{1,19}")
_HEX = re.compile(r"0x([0-9a-f]{1,16})(?:\s*\(Mesa ([0-9]{2})\.([0-9])[\w.-]*\))?")
_WORKGROUP_SIZE = re.compile(r"([0-9]{1,10})\s*,\s*([0-9]{1,10})\s*,\s*([0-9]{1,10})\s*(\(variable\))?")
# In `subgroup_size`, the numbers below this one name policies, such as "varying", rather than sizes.
_SMALLEST_SUBGROUP = 4


@frozen
class WorkgroupSize:
    """The invocations of a work group along x, y and z. A variable size is settled only by the launch."""

    sizes: tuple[int, int, int]
    variable: bool = False

    @classmethod
    def parse(cls, text: str) -> WorkgroupSize | None:
        found = _WORKGROUP_SIZE.fullmatch(text)
        if found is None:
            return None
        x, y, z, variable = found.groups()
        return cls((int(x), int(y), int(z)), variable is not None)

    def __str__(self) -> str:
        return ", ".join(map(str, self.sizes)) + (" (variable)" if self.variable else "")


@frozen
class BitMask:
    """A number that Mesa prints in hexadecimal, padded to `digits`."""

    bits: int
    digits: int = 1
    mesa: tuple[int, int] | None = None
    """The release whose numbering the bits follow, if the user has added it, as in `0x10 (Mesa 26.1)`."""

    @classmethod
    def parse(cls, text: str) -> BitMask | None:
        found = _HEX.fullmatch(text)
        if found is None:
            return None
        number, year, release = found.groups()
        return cls(int(number, 16), len(number), (int(year), int(release)) if year else None)

    def __str__(self) -> str:
        return f"0x{self.bits:0{self.digits}x}" + (" (Mesa {}.{})".format(*self.mesa) if self.mesa else "")


InfoValue: TypeAlias = int | str | WorkgroupSize | BitMask


def _decimal(text: str) -> int | None:
    return int(text) if _DECIMAL.fullmatch(text) else None


_PARSERS: dict[str, Callable[[str], InfoValue | None]] = {
    "workgroup_size": WorkgroupSize.parse,
    "float_controls_execution_mode": BitMask.parse,
    **dict.fromkeys(("shared_size", "scratch", "task_payload_size", "constants", "ptr_size"), _decimal),
    **dict.fromkeys(("num_ssbos", "num_ubos", "num_abos", "num_images", "num_textures"), _decimal),
    **dict.fromkeys(("subgroup_size", "api_subgroup_size", "min_subgroup_size", "max_subgroup_size"), _decimal),
}


def fits_field(key: str, text: str) -> bool:
    """False if a field holds a size, a count or float controls, and the text is no such thing."""
    return key not in _PARSERS or _PARSERS[key](text) is not None


class ShaderInfo(UserDict[str, InfoValue]):
    """The header's fields in printed order, under their current names. `str` of a value is its printed text.

    Sizes, counts and float controls are read into their types as they are stored, so `info["scratch"] = "16"` stores
    16. Other fields, and text that does not fit its field, stay text.
    """

    def __setitem__(self, key: str, value: InfoValue) -> None:
        parsed = _PARSERS[key](value.strip()) if isinstance(value, str) and key in _PARSERS else None
        self.data[key] = value if parsed is None else parsed

    def number(self, key: str) -> int | None:
        """A size or a count, such as `num_ssbos`. None if it is absent or not a number."""
        value = self.data.get(key)
        return value if isinstance(value, int) else None

    @property
    def name(self) -> str:
        """What Mesa calls the shader, such as `GLSL3`. Empty if it is absent."""
        return str(self.data.get("name", ""))

    @property
    def label(self) -> str:
        """What the application calls the shader. Empty if it is absent."""
        return str(self.data.get("label", ""))

    @property
    def source_hash(self) -> str:
        """The hash of the application's source, as printed. Empty if it is absent or all zeros."""
        printed = str(self.data.get("source_blake3") or self.data.get("source_sha1", ""))
        return printed if printed.strip("{}, 0x") else ""

    @property
    def workgroup_size(self) -> WorkgroupSize | None:
        """None unless the header gives three numbers."""
        value = self.data.get("workgroup_size")
        return value if isinstance(value, WorkgroupSize) else None

    @property
    def fixed_workgroup_size(self) -> tuple[int, int, int] | None:
        """None if the size is absent, variable, or zero along an axis."""
        size = self.workgroup_size
        return size.sizes if size and not size.variable and all(size.sizes) else None

    @property
    def shared_size(self) -> int | None:
        """Bytes of shared memory for each work group."""
        return self.number("shared_size")

    @property
    def scratch_size(self) -> int | None:
        """Bytes of scratch memory for each invocation."""
        return self.number("scratch")

    @property
    def required_subgroup_size(self) -> int | None:
        """None if the header leaves the choice to the driver."""
        least, most = self.number("min_subgroup_size"), self.number("max_subgroup_size")
        stated = self.number("subgroup_size"), least if least == most else None, self.number("api_subgroup_size")
        return next((size for size in stated if size is not None and size >= _SMALLEST_SUBGROUP), None)

    @property
    def float_controls(self) -> int:
        """The bits of Mesa's `float_controls_execution_mode`; 0 asks for nothing."""
        value = self.data.get("float_controls_execution_mode")
        return value.bits if isinstance(value, BitMask) else 0
