"""OpenCL's build options, as a host passes them to `clBuildProgram`."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from attrs import frozen

from irval.errors import InputError
from irval.text import printable_line

_SWITCHES = frozenset({
    "-cl-single-precision-constant", "-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-opt-disable", "-cl-strict-aliasing", "-cl-uniform-work-group-size", "-cl-no-subgroup-ifp", "-cl-mad-enable",
    "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-fast-relaxed-math",
    "-cl-kernel-arg-info", "-w", "-Werror", "-g",
})  # fmt: skip
_STANDARD = "-cl-std="
_VERSIONS = {"CL1.0": "CL1.2", "CL1.1": "CL1.2", "CL1.2": "CL1.2", "CL2.0": "CL2.0", "CL3.0": "CL3.0"}
"""What each is built as. The headers of Intel's compiler do not compile under a version before 1.2."""
_DEFINITION = re.compile(r"([A-Za-z_]\w*(?:\([\w\s,.]*\))?)(?:=(.*))?", re.ASCII)
_NOT_ON_ONE_LINE = re.compile(r"[\r\n\0]|\\\s*$")


class OptionError(InputError):
    """Build options that cannot be used."""


@frozen
class BuildOptions:
    """`macros` has the name and the text of each `-D`, or None for a `-U`. `folders` has the path of each `-I`."""

    macros: tuple[tuple[str, str | None], ...] = ()
    folders: tuple[Path, ...] = ()
    switches: tuple[str, ...] = ()
    standard: str | None = None

    @staticmethod
    def parse(text: str, folder: Path = Path()) -> BuildOptions:
        """The text is split as a shell would split it. An `-I` is relative to `folder`."""
        try:
            return BuildOptions.from_words(shlex.split(text), folder)
        except ValueError as error:
            raise OptionError(f"cannot be split into words: {str(error).lower()}") from None

    @staticmethod
    def from_words(words: list[str], folder: Path = Path()) -> BuildOptions:
        options, remaining = BuildOptions(), iter(words)
        for word in remaining:
            if word.startswith(("-D", "-U", "-I")):
                if not (value := word[2:] or next(remaining, "")):
                    raise OptionError(f"{word} lacks its value")
                if word.startswith("-I"):
                    options += _folder(folder, value)
                else:
                    options += _macro(value) if word.startswith("-D") else _removal(value)
            elif word.startswith(_STANDARD):
                options += _standard(word.removeprefix(_STANDARD))
            elif word in _SWITCHES:
                options += BuildOptions(switches=(word,))
            else:
                raise OptionError(f"`{printable_line(word)}` is not one of OpenCL's build options")
        return options

    def __add__(self, later: BuildOptions) -> BuildOptions:
        """Where the two disagree, the later one counts."""
        return BuildOptions(
            tuple((dict(self.macros) | dict(later.macros)).items()),
            self.folders + later.folders,
            tuple(dict.fromkeys(self.switches + later.switches)),
            later.standard or self.standard,
        )

    def __bool__(self) -> bool:
        return self != NO_OPTIONS

    @property
    def flags(self) -> list[str]:
        """The options that are neither `-D` nor `-I`."""
        return [*self.switches, _STANDARD + self.standard] if self.standard else [*self.switches]

    @property
    def words(self) -> list[str]:
        """What `from_words` makes these options of."""
        macros = (f"-U{name}" if text is None else f"-D{name}={text}" for name, text in self.macros)
        return [*macros, *(f"-I{folder}" for folder in self.folders), *self.flags]


NO_OPTIONS = BuildOptions()


def allows_uneven_groups(flags: str) -> bool:
    """Whether a kernel that was built with these options may have smaller work groups at the edge of its launch."""
    words = flags.split()
    has_them = any(word.startswith((f"{_STANDARD}CL2", f"{_STANDARD}CL3")) for word in words)
    return has_them and "-cl-uniform-work-group-size" not in words


def _macro(definition: str) -> BuildOptions:
    found = _DEFINITION.fullmatch(definition)
    if found is None or _NOT_ON_ONE_LINE.search(definition):
        raise OptionError(f"-D takes NAME or NAME=VALUE on one line, not `{printable_line(definition)}`")
    return BuildOptions(macros=((found[1], "1" if found[2] is None else found[2]),))


def _removal(name: str) -> BuildOptions:
    if not name.isidentifier():
        raise OptionError(f"-U takes a macro's name, not `{printable_line(name)}`")
    return BuildOptions(macros=((name, None),))


def _folder(base: Path, name: str) -> BuildOptions:
    path = os.path.join(os.getcwd(), base, name)
    if '"' in path or "\0" in path:
        raise OptionError(f"-I: ocloc cannot be given the path `{printable_line(path)}`")
    return BuildOptions(folders=(Path(os.path.realpath(path)),))


def _standard(version: str) -> BuildOptions:
    if version not in _VERSIONS:
        raise OptionError(f"-cl-std is one of {', '.join(_VERSIONS)}, not `{printable_line(version)}`")
    return BuildOptions(standard=_VERSIONS[version])
