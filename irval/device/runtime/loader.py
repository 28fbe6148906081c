"""Getting a kernel to launch: from a zebin, from OpenCL C or from NIR text."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import evolve, field, frozen

from irval.backend_gen.binary import Binary, Kernel, load_zebin
from irval.backend_gen.binary.reader import is_zebin, read_zebin
from irval.backend_gen.binary.sources import has_same_text
from irval.backend_gen.isa.targets import DEFAULT_TARGET
from irval.device.runtime.nir_limits import needed_bindings
from irval.errors import InputError, IrvalError, require_type
from irval.launch.model import Launch
from irval.launch.options import BuildOptions
from irval.ocloc.doubts import Doubt
from irval.ocloc.known_faults import examine
from irval.ocloc.program import Program, recorded_program
from irval.text import shown_path

if TYPE_CHECKING:
    from irval.backend_gen.codegen.pipeline import Compiled
    from irval.ir import Shader

KernelLike: TypeAlias = "LoadedKernel | Shader | Compiled | str | os.PathLike[str] | bytes"

_BINARY_SUFFIXES = (".zebin", ".bin")


@frozen
class LoadedKernel:
    """One entry point of a binary. `info` is what the binary says of it."""

    binary: Binary
    info: Kernel
    _debug_build: Callable[[], LoadedKernel] | None = field(default=None, repr=False, eq=False)
    _can_get_lines: bool = field(default=False, repr=False, eq=False)
    doubts: Doubt = field(default=Doubt.NARROW_NEGATION, kw_only=True, repr=False, eq=False)
    options: BuildOptions | None = field(default=None, kw_only=True, repr=False, eq=False)
    """What it was built with, if it was loaded from OpenCL C."""
    is_from_spirv: bool = field(default=False, kw_only=True, repr=False, eq=False)
    """Whether a host gave its program as SPIR-V, which another front end may have optimised."""
    _build_reaching: Callable[[Mapping[str, int]], Binary] | None = field(default=None, repr=False, eq=False)
    _build_without_checks: Callable[[], bytes] | None = field(default=None, repr=False, eq=False)
    _checking_build: Callable[[], LoadedKernel] | None = field(default=None, kw_only=True, repr=False, eq=False)

    @property
    def name(self) -> str:
        return self.info.name

    def for_debugging(self) -> LoadedKernel:
        """The kernel built again with `-g` if it came from source, and otherwise itself."""
        return self._rebuilt(self._debug_build)

    def for_checking(self) -> LoadedKernel:
        """The kernel built again for the checkers if it came from source. A `-g` build stays one."""
        return self._rebuilt(self._checking_build)

    def _rebuilt(self, build: Callable[[], LoadedKernel] | None) -> LoadedKernel:
        if build is None:
            return self
        rebuilt = build()
        if not has_same_text(self.binary, rebuilt.binary):
            raise InputError(f"{shown_path(self.binary.path)}: changed since it was loaded; load it again to debug it")
        return rebuilt

    def for_launch(self, launch: Launch) -> LoadedKernel:
        """The kernel built again from its NIR if a computed binding cannot reach all that the launch binds."""
        if launch.options and self.options not in (None, launch.options):
            raise launch.error("options", "differ from the kernel's; load it with `options=launch.options`")
        needed = needed_bindings(self.info.nir, launch) if self.info.nir else {}
        if not needed or self._build_reaching is None:
            return self
        binary = self._build_reaching(needed)
        return evolve(
            self, binary=binary, info=binary.kernel(self.name), build_reaching=None, build_without_checks=None
        )

    def without_required_bindings(self) -> LoadedKernel:
        """The kernel, but that a launch may leave out what it uses. Its checks then find that memory empty."""
        if (nir := self.info.nir) is None:
            return self
        surfaces = tuple(evolve(surface, optional=True) for surface in nir.surfaces)
        return evolve(self, info=evolve(self.info, nir=evolve(nir, surfaces=surfaces)))

    def with_lines(self) -> LoadedKernel:
        """The same code with a line table, if building its SPIR-V again gives that, and otherwise itself."""
        if self._can_get_lines:
            from irval.ocloc.build import with_line_table

            with suppress(IrvalError):
                binary = with_line_table(self.binary, self.name)
                if (info := binary.kernel(self.name)).code == self.info.code:
                    return LoadedKernel(binary, info)
        return self

    def without_checks(self) -> LoadedKernel | None:
        """The kernel built again with no bounds checks, if it has some and its source is as it was."""
        if self._build_without_checks is not None and self.binary.checks.sites:
            with suppress(IrvalError):
                binary = read_zebin(self._build_without_checks(), self.binary.path)
                if has_same_text(binary, self.binary):
                    return LoadedKernel(binary, binary.kernel(self.name))
        return None


def load_kernel(
    source: KernelLike,
    name: str | None = None,
    *,
    target: str = DEFAULT_TARGET,
    simd: int | None = None,
    debug: bool = False,
    options: str | BuildOptions = "",
    checking: bool = False,
) -> LoadedKernel:
    """The kernel called `name`, or the only one, in a file, the bytes of a zebin, a `Shader` or a compiled kernel.

    A shader that was built or edited has the lines of its printed text.

    `target` and `debug` say how to build a `.cl` file or NIR text, and `simd` how to build the latter.
    `options` are OpenCL's build options for the former: text, or those of a launch.
    `checking` builds either as `LoadedKernel.for_checking` would.
    """
    require_type("name", name, str | None, "a kernel's name")
    require_type("options", options, str | BuildOptions, "OpenCL's build options, as text or those of a launch")
    if isinstance(source, LoadedKernel):
        return source
    if not isinstance(source, str | os.PathLike | bytes):
        return _load_object(source, name, target, simd, debug, checking)
    if isinstance(source, bytes):
        return kernel_in(read_zebin(source, "<zebin>"), name)
    if isinstance(source, str) and "\n" in source and not os.path.exists(source):
        raise TypeError("`kernel` must be a path or a Shader, not text; `irval.parse` makes a Shader of NIR text")
    path = Path(source)
    if _is_binary(path):
        return kernel_in(load_zebin(path), name)
    options = BuildOptions.parse(options) if isinstance(options, str) else options
    again = partial(_load_again, path, path.absolute(), name=name, target=target, simd=simd, options=options)
    if path.suffix == ".cl":
        kernel = _load_opencl(source, name, target, debug, options, checking)
    else:
        from irval.read import parse_file

        kernel = _load_nir(parse_file(path), os.fspath(source), name, target, simd, debug, checking)
    return _rebuildable(kernel, again, debug, checking)


def kernel_for(kernel: KernelLike, launch: Launch) -> LoadedKernel:
    """The kernel that `launch` names, loaded if it is not yet."""
    require_type("launch", launch, Launch, "a Launch, from `make_launch` or `load_launch`")
    return load_kernel(kernel, launch.kernel, options=launch.options)


def _rebuildable(kernel: LoadedKernel, again: Callable[..., LoadedKernel], debug: bool, checking: bool) -> LoadedKernel:
    return evolve(
        kernel,
        debug_build=None if debug else partial(again, debug=True, checking=checking),
        checking_build=None if checking else partial(again, debug=debug, checking=True),
    )


def kernel_in(binary: Binary, name: str | None) -> LoadedKernel:
    """A kernel of a zebin. One that the OpenCL platform built holds its program, and so can be built again."""
    if program := recorded_program(binary):
        return _of_program(program, binary, binary.kernel(name).name)
    kernel = binary.kernel(name)
    if kernel.nir is not None:
        return LoadedKernel(binary, kernel)
    return LoadedKernel(binary, kernel, doubts=examine(binary, kernel))


def _of_program(
    program: Program, binary: Binary, name: str, debug: bool = False, checking: bool = False
) -> LoadedKernel:
    """A host launches one kernel many times, so each other build of it is kept."""

    @cache
    def build(**mode: bool) -> bytes:
        from irval.ocloc.executables import build_cached

        return build_cached(program, binary.target, name, **mode).zebin

    @cache
    def again(debug: bool, checking: bool) -> LoadedKernel:
        rebuilt = read_zebin(build(debug=True, optimise=not debug, probed=checking), binary.path)
        return _of_program(program, rebuilt, name, debug, checking)

    kernel = LoadedKernel(
        evolve(binary, texts=program.lines()),
        binary.kernel(name),
        is_from_spirv=program.has_spirv,
        can_get_lines=not (debug or checking),
        build_without_checks=partial(build, debug=debug, checked=False),
    )
    return _rebuildable(kernel, again, debug, checking)


def _load_again(given: Path, absolute: Path, **settings: Any) -> LoadedKernel:
    """Messages keep the path as it was given, unless the working directory has changed since."""
    return load_kernel(given if given.absolute() == absolute else absolute, **settings)


def _is_binary(path: Path) -> bool:
    if not os.path.lexists(path) and path.suffix not in (*_BINARY_SUFFIXES, ".cl"):
        return False  # It may name one dump of a log, which the parser knows how to find.
    try:
        # A pipe can be read only once, so it is left to the parser.
        start = b"" if path.is_fifo() else _first_bytes(path)
    except OSError as error:
        raise InputError(f"{shown_path(path)}: cannot read: {error.strerror}") from None
    return is_zebin(start) or path.suffix in _BINARY_SUFFIXES


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


# Each compiler is loaded only when it is needed: running a zebin should not wait for either.
def _load_opencl(
    source: str | os.PathLike[str], name: str | None, target: str, debug: bool, options: BuildOptions, checking: bool
) -> LoadedKernel:
    from irval.ocloc.build import build_opencl

    build = build_opencl(Path(source), target, debug or checking, name, not debug, options=options, probed=checking)
    if build.warnings:
        logging.getLogger("irval.ocloc").warning("%s", build.warnings)
    binary = evolve(read_zebin(build.zebin, os.fspath(source)), texts=build.lines)
    again = partial(build_opencl, Path(source).absolute(), target, kernel=name, options=options)
    return LoadedKernel(
        binary,
        binary.kernel(name),
        options=options,
        can_get_lines=not (debug or checking),
        build_without_checks=lambda: again(debug=debug, checked=False).zebin,
    )


def _load_object(
    source: Shader | Compiled, name: str | None, target: str, simd: int | None, debug: bool, checking: bool
) -> LoadedKernel:
    from irval.backend_gen.codegen.pipeline import Compiled
    from irval.ir import Shader
    from irval.validate.with_text import with_text

    require_type("kernel", source, (Shader, Compiled), "a path, a zebin's bytes, a Shader or a compiled kernel")
    if isinstance(source, Compiled):
        return load_kernel(source.zebin, name)
    shader, path = with_text(source)
    again = partial(load_kernel, shader, name, target=target, simd=simd)
    return _rebuildable(_load_nir(shader, path, name, target, simd, debug, checking), again, debug, checking)


def _load_nir(
    shader: Shader, path: str, name: str | None, target: str, simd: int | None, debug: bool, checking: bool
) -> LoadedKernel:
    from irval.backend_gen.codegen import compile_shader

    build = partial(compile_shader, shader, target, simd=simd, debug=debug)
    # A fault's report quotes its line, which cannot be read again from a pipe, and differs in a log with prefixes.
    texts = {shader.source.path: shader.source.own_lines()} if shader.source else {}

    def build_reaching(bindings: Mapping[str, int]) -> Binary:
        # Only a debug build keeps each access, and each `undef` and unset variable.
        zebin = build(debug=debug or checking, checked=True, bindings=bindings).zebin
        return evolve(read_zebin(zebin, path), texts=texts)

    binary = build_reaching({})
    unchecked = None if debug else lambda: build().zebin  # A debug build always has its checks.
    return LoadedKernel(binary, binary.kernel(name), build_reaching=build_reaching, build_without_checks=unchecked)
