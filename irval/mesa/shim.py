"""Building the shim against a Mesa build, and keeping it in the user's cache.

Each build has a folder there for each version of this code. In it, a folder that is named for the state of Mesa's
libraries holds the shim's objects, a description of that Mesa, and a program for each set of calls. One lock guards it.
"""

from __future__ import annotations

import fcntl
import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from irval.files import private_cache_folder
from irval.mesa.build import NIR_LIBRARY, Build, Unit
from irval.mesa.calls import ARGUMENTS, Call, arguments_struct, caller, caller_with_arguments
from irval.mesa.declarations import Declarations
from irval.mesa.definitions import Definition, exported_symbols, find_definitions
from irval.mesa.errors import BadCall, BuildError, suggestion
from irval.mesa.intrinsics import Signature
from irval.text import shown_path

_NATIVE = Path(__file__).with_name("native")
_SOURCES = ("server.c", "request.c", "load.c", "run.c", "crash.c")
_MAKERS = ("shim.py", "build.py", "calls.py", "debug_info.py", "definitions.py")
# Under NDEBUG these lose the validator and NIR_PASS's checks, so the shim has its own copies of them.
_CHECKING_SOURCES = ("nir.c", "nir_validate.c", "nir_metadata.c", "nir_serialize.c")
_FOR_DECLARATIONS = ("-g", "-fno-lto", "-fno-sanitize=all")
_STRICT = ("-Werror=incompatible-pointer-types", "-Werror=int-conversion")
_HEADER_KEY = re.compile(r'\(fp, "([a-z][\w -]*)(?:: |",\s)')
_SHIM_H = '#include "shim.h"\n'
_PROGRAMS_KEPT = 12

_log = logging.getLogger(__name__)


class Shim:
    """Brings the build up to date, and builds the shim unless the cache has it. `callbacks` are the user's C files."""

    def __init__(self, build: Build, callbacks: Sequence[Path] = ()) -> None:
        self.build = build
        self.callbacks = callbacks
        self._callback_texts = _with_local_includes(callbacks)
        self._probed: dict[Definition, Declarations] = {}
        makers = [*sorted(_NATIVE.glob("*.[ch]")), *(Path(__file__).with_name(name) for name in _MAKERS)]
        self._home = private_cache_folder("mesa") / _digest(build.folder, *(path.read_bytes() for path in makers))
        self._home.mkdir(mode=0o700, exist_ok=True)
        with self._locked():
            build.refresh()
            self.folder = self._home / self._stamp(self.build.libraries)
            description = json.loads(self._cached("description.json", self._describe).read_bytes())
        self.declared = Declarations(*description["declarations"])
        self.opcodes: dict[str, list[int]] = description["alu"]
        """The number of sources of each, and the bits of `fp_math_ctrl` that it may have."""
        self.intrinsics = {name: Signature(*parts) for name, parts in description["intrinsics"].items()}
        self.plain_passes = frozenset(description["plain passes"])
        """NIR's own passes that take no arguments. Every program has them."""
        self.flags: list[str] = description["flags"]
        self.header_keys: list[str] = description["header keys"]
        """Those that this Mesa prints."""
        if "-DNDEBUG" in self.flags:
            advice = "its validator runs, but the assertions in its passes need `meson configure -Db_ndebug=false`"
            _log.warning("irval: note: %s is a release build: %s", shown_path(build.folder), advice)

    def key(self, call: Call) -> str:
        """The name of a call in the program."""
        if call.name in self.plain_passes and not call.arguments:
            return call.name
        return _digest(call, self._callback_texts)

    def program(self, calls: Iterable[Call]) -> Path:
        """A program that can make these calls. Raises `BadCall` for one that is wrong."""
        with self._locked():
            self._require_unchanged()
            extra = {key: call for call in calls if (key := self.key(call)) not in self.plain_passes}
            needed = {self._compile_call(key, call) for key, call in extra.items()} - {NIR_LIBRARY}
            return self._link(sorted(extra), self._fresh_libraries(sorted(needed)))

    def _fresh_libraries(self, needed: Sequence[str]) -> list[str]:
        """What a program is linked from, if it calls passes in the `needed` libraries as well as NIR's."""
        if not needed:
            return self.build.libraries
        libraries = self.build.all_libraries(needed)
        self.build.refresh(libraries)
        self._require_unchanged()
        return libraries

    def _require_unchanged(self) -> None:
        """The layouts of Mesa's structs were read from the libraries as they were at first."""
        if self.folder.name != self._stamp(self.build.libraries):
            raise self.build.error("it changed while irval was using it; run the command again")

    def _describe(self, output: Path) -> None:
        """Compile the shim's own objects, and ask them and the compiler about this Mesa."""
        for old in self._home.iterdir():
            if old.is_dir():
                shutil.rmtree(old)
        self.folder.mkdir()
        core, flags = self.build.nir_unit, self.build.nir_unit.compiler
        declared = self._declarations(core, _NATIVE / "declarations.c", "-fno-eliminate-unused-debug-types")
        features = {
            "NIR_DEST": "nir_dest" in declared.keys,
            "VALID_FP_MATH": declared.find("nir_op_info", "valid_fp_math_ctrl"),
            "INFO_PARAMETER": re.search(
                r"nir_shader_create\([^)]*shader_info", core.source.read_text(errors="replace")
            ),
            "CONTINUE_LIST": declared.find("nir_loop", "continue_list"),
        }
        defines = [f"#define IRVAL_HAS_{name}\n" for name, present in features.items() if present]
        (self.folder / "features.h").write_text("".join(defines))
        sources = [_NATIVE / name for name in _SOURCES]
        if "-DNDEBUG" in flags:
            sources += [core.source.with_name(name) for name in _CHECKING_SOURCES]
        for source in sources:
            self._compile(core, source, self.folder / f"core-{source.stem}.o")

        exported = exported_symbols(self.build.folder / NIR_LIBRARY)
        own = self._own_definitions
        plain = {name: found for name, found in own.items() if name in exported and not found.parameters}
        callers = [caller(f"call_{name}", found) for name, found in plain.items()]
        self._compile(core, self._source("plain", _SHIM_H, *callers), self.folder / "core-plain.o")
        self.plain_passes = frozenset(plain)
        program = self._link([], self.build.libraries)
        description: dict[str, Any] = json.loads(self.build.run([program], "the shim does not run"))
        description |= {
            "declarations": [declared.constants, declared.types, declared.keys],
            "plain passes": list(plain),
            "flags": flags,
            "header keys": _HEADER_KEY.findall(core.source.with_name("nir_print.c").read_text(errors="replace")),
        }
        output.write_text(json.dumps(description))

    def _compile_call(self, key: str, call: Call) -> str:
        """Returns the library that has the pass."""
        record = self.folder / f"{key}.json"
        if record.exists():
            library, stamp = json.loads(record.read_bytes())
            # A driver's library may change while NIR's does not, and with it the parameters of its passes.
            if library != NIR_LIBRARY:
                self._fresh_libraries([library])
            if stamp == self._stamp([library]):
                return str(library)
        definition = self.definition(call.name)
        library = definition.unit.library
        if library != NIR_LIBRARY:
            self._fresh_libraries([library])
        if call.name not in exported_symbols(self.build.folder / library):
            raise BadCall(f"{call.name} is in {definition.unit.source.name}, but {library} has no such C function")
        try:
            self._compile_caller(key, call, definition)
        except BuildError as error:
            own = re.escape(str(self.folder))
            details = "\n".join(re.findall(rf"(?m)^(?:{own}\S* )?(.*\berror: .*)", str(error))) or error
            raise BadCall(f"{call.name}: the call does not compile\n  It is {definition}\n{details}") from None
        record.write_text(json.dumps([library, self._stamp([library])]))
        return library

    def _compile_caller(self, key: str, call: Call, definition: Definition) -> None:
        function, output = f"call_{key}", self.folder / f"{key}.o"
        if definition.parameters:
            body = caller_with_arguments(function, definition, call, self._parameters(definition))
            users = [f'#include "{path}"\n' for path in self.callbacks]
            unit, head, flags = self._surroundings(definition)
            self._compile(unit, self._source(key, head, *users, body), output, *flags, *_STRICT)
        elif call.arguments:
            raise BadCall(f"{call.name} takes no arguments")
        else:
            self._compile(self.build.nir_unit, self._source(key, _SHIM_H, caller(function, definition)), output)

    def parameters(self, definition: Definition) -> Declarations:
        """Declarations with the struct of `calls.arguments_struct`, for a pass that has parameters."""
        with self._locked():
            return self._parameters(definition)

    def _parameters(self, definition: Definition) -> Declarations:
        if definition not in self._probed:
            unit, head, flags = self._surroundings(definition)
            declared = self._declarations(unit, self._source("probe", head, f"struct {ARGUMENTS} probe;\n"), *flags)
            declared.constants |= self.declared.constants
            self._probed[definition] = declared
        return self._probed[definition]

    def _surroundings(self, definition: Definition) -> tuple[Unit, str, tuple[str, ...]]:
        """What it takes to name the types of a pass's parameters in C: whose flags, which includes, and from where."""
        source = definition.unit.source
        lines = [
            '#include "callbacks.h"',
            *definition.includes(),
            *definition.own_types(),
            arguments_struct(definition),
            "",
        ]
        unit = definition.unit if source.suffix == ".c" else self.build.nir_unit
        return unit, _SHIM_H + "\n".join(lines), ("-iquote", str(source.parent))

    def definition(self, name: str) -> Definition:
        found = self._own_definitions
        if name not in found:
            found = find_definitions(unit for unit in self.build.units if unit.library.endswith(".a")) | found
        if name not in found and name in exported_symbols(self.build.folder / NIR_LIBRARY):  # A macro may define it.
            headers = (self.build.nir_unit._replace(source=path) for path in self.build.source.glob("src/**/*.h"))
            found = find_definitions([*headers, *self.build.units], ending=";") | found
            if name not in found:
                advice = "which takes a `nir_shader *` first and returns `bool` or `void`"
                raise BadCall(f"libnir.a has {name}, but no source spells it out as a pass, {advice}; declare it")
        if name not in found:
            advice = suggestion(name, found) or (
                ". A pass takes a `nir_shader *` first, returns `bool` or `void`, is not static,"
                " and its file is listed in the meson.build of a static library"
            )
            raise BadCall(f"Mesa {self.build.release} has no pass named {name}{advice}")
        return found[name]

    @cached_property
    def _own_definitions(self) -> dict[str, Definition]:
        return find_definitions(unit for unit in self.build.units if unit.library == NIR_LIBRARY)

    def _link(self, keys: Sequence[str], libraries: Sequence[str]) -> Path:
        def link(output: Path) -> None:
            names = [*sorted(self.plain_passes), *keys]
            table = self._source(
                "calls",
                "struct nir_shader;\n",
                *(f"int call_{name}(struct nir_shader *);\n" for name in names),
                "const struct { const char *key; int (*run)(struct nir_shader *); } calls[] = {\n",
                *(f'{{"{name}", call_{name}}},\n' for name in names),
                "{0}};\n",
            )
            self._compile(self.build.nir_unit, table, self.folder / "core-calls.o")
            objects = [*sorted(self.folder.glob("core-*.o")), *(self.folder / f"{key}.o" for key in keys)]
            # Each call has its own copy of the user's callbacks. Fixed addresses let a crash be placed.
            flags = ["-no-pie", *(["-Wl,--allow-multiple-definition"] if self.callbacks else [])]
            self.build.link([*flags, *objects, *libraries], output)

        program = self._cached(f"shim-{_digest(keys, self._stamp(libraries))}", link)
        program.touch()
        for old in sorted(self.folder.glob("shim-*"), key=os.path.getmtime)[:-_PROGRAMS_KEPT]:
            old.unlink()
        return program

    def _declarations(self, unit: Unit, source: Path, *flags: str) -> Declarations:
        from irval.mesa.debug_info import read_declarations  # Slow to load, and a cached shim does not need it.

        probe = self.folder / "probe.o"
        self._compile(unit, source, probe, *_FOR_DECLARATIONS, *flags)
        return read_declarations(probe)

    def _compile(self, unit: Unit, source: Path, output: Path, *flags: str) -> None:
        features = self.folder / "features.h"
        own = ["-UNDEBUG", "-iquote", str(_NATIVE), *(["-include", str(features)] if features.exists() else [])]
        self.build.run([*unit.compiler, *own, *flags, "-c", source, "-o", output], "the shim does not compile for it")

    def _source(self, name: str, *parts: str) -> Path:
        path = self.folder / f"{name}.c"
        path.write_text("".join(parts))
        return path

    def _cached(self, name: str, make: Callable[[Path], None]) -> Path:
        path, draft = self.folder / name, self.folder / f"draft-{name}"
        if not path.exists():
            make(draft)
            draft.replace(path)
        return path

    def _stamp(self, libraries: Sequence[str]) -> str:
        statuses = [(self.build.folder / name).stat() for name in libraries]
        return _digest([(status.st_mtime_ns, status.st_size) for status in statuses])

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self._home / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _with_local_includes(sources: Sequence[Path]) -> dict[Path, bytes]:
    """The text of each file, and of those that it includes by a path from its own folder."""
    texts: dict[Path, bytes] = {}
    pending = list(sources)
    while pending:
        if (path := pending.pop().resolve()) not in texts and path.is_file():
            texts[path] = path.read_bytes()
            pending += [path.parent / os.fsdecode(name) for name in re.findall(rb'#\s*include\s*"(.*?)"', texts[path])]
    return texts


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]
