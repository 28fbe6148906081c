"""A Meson build folder of Mesa: its version, its libraries, and how it compiles and links."""

from __future__ import annotations

import json
import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from irval.files import PathLike
from irval.mesa.errors import BuildError
from irval.text import shown_path

OLDEST, NEWEST_YEAR = (22, 3), 26
NIR_LIBRARY = "src/compiler/nir/libnir.a"

_TRY_ANY_VERSION = "IRVAL_ANY_MESA"
_NIR_AND_ITS_NEEDS = re.compile(r"lib(nir|compiler|mesa_util\w*|mesa_format|blake3)\.a")
_NINJA = re.compile(r"^ COMMAND = (.*) -t clean$", re.MULTILINE)
_PYTHON = re.compile(r"^ COMMAND = '?(/(?:\$.|[^\s$])*)/python[\d.]*'? .*\.py\b", re.MULTILINE)
# Flags for warnings, debug information and files beside the object. `-Wp,` and its like pass other flags on.
_OWN_FLAG = re.compile(r"-W(?![pal],).*|-g.*|-MD|-c|-f(diagnostics-color|color-diagnostics).*")
_OWN_FLAG_WITH_VALUE = frozenset({"-MQ", "-MF", "-o"})
_LINES_SHOWN = 30
_STANDARD_ERROR = 2

_log = logging.getLogger(__name__)


class Unit(NamedTuple):
    """A source file that the build compiles."""

    source: Path
    library: str
    """What it is compiled for, from the build folder."""
    command: str

    @property
    def compiler(self) -> list[str]:
        """The command that compiles it, without its files, warnings and debug information."""
        kept = []
        words = iter(shlex.split(self.command)[:-1])
        for word in words:
            if word in _OWN_FLAG_WITH_VALUE:
                next(words)
            elif not _OWN_FLAG.fullmatch(word):
                kept.append(word)
        return kept


class Build:
    """Raises `BuildError` unless the folder holds a built Mesa of a known version."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).resolve()
        self._require_configured()
        self._read_configuration()
        self._require_built(self.libraries)

    def _read_configuration(self) -> None:
        self.version = self._known_version()
        self.units = [
            Unit(self.folder / entry["file"], entry["output"].partition(".p/")[0], entry["command"])
            for entry in self._read_json("compile_commands.json")
        ]
        cores = [unit for unit in self.units if unit.library == NIR_LIBRARY and unit.source.name == "nir.c"]
        if not cores:
            raise self.error("it is configured without NIR; enable a driver, or `meson configure -Dbuild-tests=true`")
        self.nir_unit = cores[0]
        """NIR's core, whose flags suit any code that uses NIR."""
        self._static_libraries = list(dict.fromkeys(unit.library for unit in self.units if unit.library.endswith(".a")))

    @property
    def release(self) -> str:
        return "{}.{}".format(*self.version)

    @property
    def source(self) -> Path:
        """The root of Mesa's tree."""
        return self.nir_unit.source.resolve().parents[3]

    @property
    def libraries(self) -> list[str]:
        """NIR's library and those that it needs."""
        return [name for name in self._static_libraries if _NIR_AND_ITS_NEEDS.fullmatch(os.path.basename(name))]

    def all_libraries(self, needed: Sequence[str]) -> list[str]:
        """NIR's libraries, then the `needed` ones, then every other that is built, since those may use any."""
        self._require_built(needed)
        built = [name for name in self._static_libraries if (self.folder / name).exists()]
        return list(dict.fromkeys([*self.libraries, *needed, *built]))

    def link(self, inputs: Sequence[PathLike], output: Path) -> None:
        """Link objects and libraries into a program, with all that the build's own programs are linked with."""
        options = {option["name"]: option["value"] for option in self._introspect("buildoptions")}
        system = [word for dependency in self._introspect("dependencies") for word in dependency["link_args"]]
        # Sanitizers, coverage, link-time optimisation and the machine's flags must be given to the linker too.
        flags = [word for word in self.nir_unit.compiler if word.startswith(("-f", "-m", "-O", "--coverage"))]
        if any(flag.startswith("-flto") for flag in flags):
            _log.warning("irval: linking the shim, which is slow in a build with link-time optimisation")
        linker = self._introspect("compilers")["host"]["cpp"]["linker_exelist"]
        group = ["-Wl,--gc-sections,--as-needed,--start-group", *inputs, *system, "-lm", "-ldl", "-Wl,--end-group"]
        self.run([*linker, *flags, *options.get("cpp_link_args", ()), *group, "-o", output], "cannot link the shim")

    def refresh(self, others: Sequence[str] = ()) -> None:
        """Have Ninja bring NIR's libraries and the `others` up to date, so that no pass runs as it once was."""
        plan = self.run([*self._ninja(), "-n", *self.libraries, *others], "Ninja cannot tell whether it is up to date")
        if "no work to do" in plan:
            return
        _log.warning("irval: %s is older than its sources; running Ninja", shown_path(self.folder))
        if "Regenerating build files" in plan:  # After a checkout, the version and the libraries may be others.
            self._make(["build.ninja"])
            self._read_configuration()
        self._make([*self.libraries, *others])

    def _make(self, targets: Sequence[str]) -> None:
        """This can take minutes, so the user sees Ninja's progress and the compiler's messages as they come."""
        environment = {**os.environ, "PATH": self._search_path()}
        if self._execute([*self._ninja(), *targets], _STANDARD_ERROR, environment).returncode:
            raise self.error("it is older than its sources, and Ninja failed; mend what it reports, and run this again")

    def _search_path(self) -> str:
        """When Meson configures again, it must find the build's Python, which has Mako, and not that of irval."""
        folders = os.get_exec_path()
        if python := self._in_ninja_file(_PYTHON):
            own = os.path.dirname(sys.executable) if sys.prefix != sys.base_prefix else None
            folders = [folder for folder in folders if folder != own or folder == python]
            if python not in folders:
                folders.insert(0, python)
        return os.pathsep.join(folders)

    def run(self, command: Sequence[PathLike], failure: str) -> str:
        """Run one of the build's tools in its folder, and return what it printed."""
        done = self._execute(command, subprocess.PIPE)
        output = re.sub(r"\x1b\[[0-9;]*[mK]", "", done.stdout.decode(errors="replace"))
        if done.returncode:
            raise self.error("\n".join([f"{failure}:", *output.splitlines()[-_LINES_SHOWN:]]))
        return output

    def _execute(
        self, command: Sequence[PathLike], output: int, environment: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                check=False,
            )
        except OSError as error:
            advice = "install it, or configure the build again on this machine"
            raise self.error(f"cannot run `{command[0]}`, which it uses ({error.strerror}); {advice}") from None

    def error(self, message: str) -> BuildError:
        return BuildError(f"Mesa build {shown_path(self.folder)}: {message}")

    def _require_configured(self) -> None:
        if not self.folder.is_dir():
            raise self.error("there is no such folder; name the one that you gave to `meson setup`")
        if (self.folder / "build.ninja").exists():
            return
        inside = sorted(path.parent for path in self.folder.glob("*/build.ninja"))
        if inside:
            raise self.error(f"it is not a build folder; did you mean {shown_path(inside[0])}?")
        raise self.error("it is not configured; in Mesa's tree, run `meson setup BUILD` and `ninja -C BUILD`")

    def _known_version(self) -> tuple[int, int, int]:
        project = self._introspect("projectinfo")
        if project["descriptive_name"] != "mesa":
            raise self.error(f"it builds {project['descriptive_name']}, not Mesa; name a build of Mesa")
        found = re.match(r"(\d+)\.(\d+)\.(\d+)", project["version"])
        year, release, patch = map(int, found.groups()) if found else (0, 0, 0)
        if ((year, release) < OLDEST or year > NEWEST_YEAR) and not os.environ.get(_TRY_ANY_VERSION):
            raise self.error(
                f"version {project['version']} is unknown: irval knows Mesa {OLDEST[0]}.{OLDEST[1]} to {NEWEST_YEAR}.x."
                f" Build one of those, update irval, or set {_TRY_ANY_VERSION}=1 to try this one anyway"
            )
        return year, release, patch

    def _require_built(self, libraries: Sequence[str]) -> None:
        missing = [name for name in libraries if not (self.folder / name).exists()]
        if missing:
            raise self.error(f"it is not built; run `{shlex.join(['ninja', '-C', str(self.folder), *missing])}`")

    def _ninja(self) -> list[str]:
        """The Ninja that Meson found. Another version might not read its log, and would then build everything again."""
        words = shlex.split(self._in_ninja_file(_NINJA))
        return words if words and os.path.exists(words[0]) else ["ninja"]

    def _in_ninja_file(self, pattern: re.Pattern[str]) -> str:
        found = pattern.search((self.folder / "build.ninja").read_text(errors="replace"))
        return re.sub(r"\$(.)", r"\1", found[1]) if found else ""

    def _introspect(self, subject: str) -> Any:
        return self._read_json(f"meson-info/intro-{subject}.json")

    def _read_json(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError):
            raise self.error(f"it is not fully configured: cannot read {name}; run `meson setup` on it again") from None
