"""All that an OpenCL program is built from, in a form that a binary can hold.

The debugger and the checkers each need a build of their own. A host may save a binary and load it in another process,
after the includes are gone, so a binary of the platform's carries its program along.
"""

from __future__ import annotations

import base64
import json
import os
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from irval.backend_gen.binary.model import Binary, Section
from irval.backend_gen.binary.sources import Lines, presumed
from irval.errors import InputError
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.ocloc.sources import Sources

_SECTION = ".debug_irval_program"
_VERSION = 1
_OF_SPIRV = BuildOptions(standard="CL3.0")
"""A program from SPIR-V may have uneven work groups, as one in this version of OpenCL C may."""


@frozen
class Program:
    """Each unit is OpenCL C or SPIR-V. `link_options` are those for all units together."""

    units: tuple[Sources | bytes, ...]
    link_options: BuildOptions = NO_OPTIONS

    @property
    def sources(self) -> list[Sources]:
        return [unit for unit in self.units if isinstance(unit, Sources)]

    @property
    def has_spirv(self) -> bool:
        return len(self.sources) < len(self.units)

    @property
    def path(self) -> Path:
        """What messages call it."""
        return self.sources[0].path if self.sources else Path("<SPIR-V>")

    @property
    def options(self) -> BuildOptions:
        """What the back end is told: the link's options, and those on which the units agree."""
        first, *others = (unit.options if isinstance(unit, Sources) else _OF_SPIRV for unit in self.units)
        agreed = [flag for flag in first.flags if all(flag in other.flags for other in others)]
        return BuildOptions.from_words(agreed) + self.link_options

    def lines(self) -> dict[str, Lines]:
        return {file: lines for unit in self.sources for file, lines in presumed(unit.texts, unit.folder).items()}

    def to_bytes(self) -> bytes:
        units = list(map(_written, self.units))
        return json.dumps({"irval_program": _VERSION, "units": units, "options": self.link_options.words}).encode()

    @staticmethod
    def from_bytes(data: bytes) -> Program:
        try:
            record = json.loads(data)
            if record["irval_program"] == _VERSION and record["units"]:
                return Program(tuple(map(_read, record["units"])), BuildOptions.from_words(record["options"]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        raise InputError("the binary's record of its program is corrupt, or is from another version of irval")


def with_program(binary: Binary, program: Program) -> Binary:
    return evolve(binary, debug=(*binary.debug, Section(_SECTION, program.to_bytes())))


def recorded_program(binary: Binary) -> Program | None:
    return next((Program.from_bytes(each.data) for each in binary.debug if each.name == _SECTION), None)


def _written(unit: Sources | bytes) -> dict[str, object]:
    if isinstance(unit, bytes):
        return {"spirv": base64.b64encode(unit).decode()}
    return {
        "texts": {os.fspath(path): text.decode(errors="surrogateescape") for path, text in unit.texts.items()},
        "complete": unit.complete,
        "folder": os.fspath(unit.folder),
        "options": unit.options.words,
    }


def _read(record: dict[str, Any]) -> Sources | bytes:
    if "spirv" in record:
        return base64.b64decode(record["spirv"])
    texts = {Path(path): text.encode(errors="surrogateescape") for path, text in record["texts"].items()}
    folder, options = Path(os.path.abspath(record["folder"])), BuildOptions.from_words(record["options"])
    name, *_ = texts
    return Sources(name, texts, bool(record["complete"]), folder, options)
