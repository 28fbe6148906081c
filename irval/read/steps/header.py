"""Reading the `key: value` lines of a header, however a Mesa version spelled their keys."""

from __future__ import annotations

import re
from functools import lru_cache

from irval.ir.info import InfoValue, ShaderInfo, fits_field
from irval.ir.nodes import Shader
from irval.ir.source import Source

_CURRENT_KEYS = {
    "local_size": "workgroup_size",
    "shared": "shared_size",
    "ubos": "num_ubos",
    "ray_queries": "ray queries",
}
_TRAILING_COMMENT = re.compile(r"(?:^|\s)//.*")


@lru_cache(maxsize=256)  # The dumps of a log repeat their headers.
def _respelled(key: str, value: str) -> tuple[str, str, InfoValue, bool]:
    """The current key, the value as text and in its type, and whether it fits the key."""
    key = key.replace("-", "_").replace(" ", "_")
    key, value = _CURRENT_KEYS.get(key, key), _TRAILING_COMMENT.sub("", value).strip()
    return key, value, ShaderInfo({key: value})[key], fits_field(key, value)


def add_field(shader: Shader, source: Source, key: str, value: str, line: int) -> str | None:
    """Returns what is wrong with the field, if anything is."""
    printed_key = key
    key, value, typed, fits = _respelled(key, value)
    if key == "shader":
        shader.stage = value.removeprefix("MESA_SHADER_").lower()
        return None
    earlier = shader.info.data.get(key)
    # Old Mesa prints the size of shared memory twice, and one may be stale.
    if earlier is not None and not isinstance(earlier, str) and earlier != typed and printed_key != "shared":
        return f"`{printed_key}` is already given as {earlier}"
    if value != "0" or earlier is None:
        shader.info.data[key] = typed
        source.header_lines[key] = line
    return None if fits else f"Mesa prints no such value for `{printed_key}`"
