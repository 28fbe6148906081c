"""What is known about a kernel without running it: its instructions, functions, scopes and lines."""

import os
from bisect import bisect_right
from functools import cached_property

from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.binary.dwarf import read_dwarf
from irval.backend_gen.binary.dwarf.lines import row_at
from irval.backend_gen.binary.dwarf.model import LineRow, Scope, covers
from irval.backend_gen.binary.model import Symbol
from irval.backend_gen.binary.sources import UNVERIFIED, SourceText, source_text
from irval.backend_gen.isa import Decoded, Op, Undecodable, decode_all
from irval.debug.igc.declared_types import declared_types
from irval.debug.igc.line_table import statement_rows
from irval.debug.symbols.jumps import find_jumps
from irval.debug.values.type_names import TypeNames
from irval.text import shown_path


class Program:
    """Every address is an offset into the kernel's code."""

    def __init__(self, binary: Binary, kernel: Kernel) -> None:
        self.binary = binary
        self.kernel = kernel
        self.target = binary.target
        self.is_nir = kernel.nir is not None
        self.info = read_dwarf(binary, kernel)
        self.rows = self.info.rows if self.info else ()
        self.functions = self.info.functions if self.info else ()
        self.is_optimized = bool(self.info and self.info.optimized)
        self.files = tuple(dict.fromkeys(row.file for row in self.rows if row.line))
        self.symbols = _function_symbols(kernel)
        self._sources: dict[str, SourceText | None] = {}

    @cached_property
    def instructions(self) -> list[Decoded | Undecodable]:
        return decode_all(self.kernel.code, self.target)

    def decoded(self, start: int = 0, end: int | None = None) -> list[Decoded]:
        """The valid instructions that start in a range, by default all."""
        end = len(self.kernel.code) if end is None else end
        return [each for each in self.instructions if start <= each.offset < end and isinstance(each, Decoded)]

    @cached_property
    def jumps(self) -> dict[int, int]:
        return find_jumps(self.decoded())

    @cached_property
    def barrier_waits(self) -> list[int]:
        return [each.offset for each in self.decoded() if each.instruction.op is Op.WAIT]

    @cached_property
    def statements(self) -> dict[int, LineRow]:
        """Where stepping stops, by address."""
        if self.is_nir or self.is_optimized:
            marked = [row for row in self.rows if row.is_stmt]
        else:
            marked = statement_rows(self.rows, self.decoded(), self.symbol_at)
        # IGC's row for a function's first line is its prologue, in which nothing is set.
        prologues = set() if self.is_nir else {function.ranges[0][0] for function in self.functions}
        rows = (row for row in marked if row.line > 0 and row.address < len(self.kernel.code))
        return {row.address: row for row in rows if row.address not in prologues}

    @cached_property
    def callables(self) -> list[Scope]:
        """Every function, and every inlined call."""
        return [scope for function in self.functions for scope in function.walk() if scope.kind != "block"]

    @cached_property
    def types(self) -> TypeNames:
        scopes = [scope for function in self.functions for scope in function.walk()]
        variables = [*(self.info.globals if self.info else ()), *(each for scope in scopes for each in scope.variables)]
        others = declared_types(self.binary.spirv) if self.binary.spirv else []
        return TypeNames([variable.type for variable in variables], others, self.is_nir)

    def body_start(self, scope: Scope | None = None) -> int:
        """The first statement of a function, by default of the kernel."""
        scope = scope or next(iter(self.scopes_at(0)), None)
        if scope is None:
            return 0
        return next((address for address in self.statements if covers(scope.ranges, address)), scope.ranges[0][0])

    def symbol_at(self, address: int) -> Symbol:
        following = bisect_right(self.symbols, address, key=lambda symbol: symbol.offset)
        return self.symbols[max(following - 1, 0)]

    def function_at(self, address: int) -> str:
        names = [scope.name for scope in self.scopes_at(address) if scope.kind != "block"]
        return names[-1] if names else self.symbol_at(address).name

    def scopes_at(self, address: int) -> list[Scope]:
        """The scopes around an address, outermost first."""
        scopes, candidates = [], self.functions
        while scope := next((each for each in candidates if covers(each.ranges, address)), None):
            scopes.append(scope)
            candidates = scope.children
        return scopes

    def row_at(self, address: int) -> LineRow | None:
        # Intel's last row runs on over the built-in routines, which have no source.
        is_described = any(covers(function.ranges, address) for function in self.functions)
        return row_at(self.rows, address) if is_described else None

    def source_position(self, address: int) -> tuple[str, int, str | None]:
        """The file's name, the line and the file's path, as results hold them."""
        row = self.row_at(address)
        return (self.name_of(row.file), row.line, self.path_of(row.file)) if row else ("", 0, None)

    def name_of(self, file: str) -> str:
        """A file's name as it was given to the compiler."""
        return file.removeprefix(os.path.join(self.info.directory if self.info else "", "")).removeprefix("./")

    def path_of(self, file: str) -> str | None:
        """Where a source file is now, unless it is missing or no longer has the text that was built."""
        source = self.source(file)
        return os.path.abspath(source.path) if source and source.path else None

    def source(self, file: str) -> SourceText | None:
        if file not in self._sources:
            self._sources[file] = source_text(self.binary, file) if file else None
        return self._sources[file]

    def missing_source(self, file: str) -> str:
        remedy = f"Put the one that was built beside {shown_path(self.binary.path)}."
        return f"The source file {shown_path(self.name_of(file))} was not found, or has changed. {remedy}"

    @property
    def missing_information(self) -> str:
        """Why there are no lines or variables, and what to do."""
        name = shown_path(self.binary.path)
        if self.is_nir:
            return f"{name} has no debug information. Debug the NIR file itself, or compile it with -g."
        if "-g" in self.binary.build_options.split():
            return (
                f"{name} has no debug information although it was built with -g. ocloc writes none for a "
                "file with several kernels, or with constant data such as a __constant table or an array's "
                "initialiser. Debug the .cl file itself: irval builds it in a way that keeps the information."
            )
        return (
            f"{name} has no debug information. Debug the .cl file itself, or build it with "
            '`ocloc compile --format zebin -options "-g -cl-opt-disable"`.'
        )

    @property
    def notices(self) -> tuple[str, ...]:
        if not self.rows:
            return (self.missing_information,)
        notices = []
        for file in self.files:
            source, name = self.source(file), shown_path(self.name_of(file))
            if source is None:
                notices.append(self.missing_source(file))
            elif not source.is_verified:
                notices.append(
                    f"{shown_path(self.binary.path)} does not carry the text of {name}. Lines are from {UNVERIFIED}."
                )
        if self.is_optimized:
            remedy = "Compile with -g" if self.is_nir else "Build with -g -cl-opt-disable"
            notices.append(f"The kernel is optimised, so lines are merged and values are lost. {remedy} to keep them.")
        return tuple(notices)


def _function_symbols(kernel: Kernel) -> list[Symbol]:
    """The kernel's own code, and then the functions that it calls, in order of address."""
    size = len(kernel.code)
    called = sorted((each for each in kernel.text.symbols if 0 < each.offset < size), key=lambda each: each.offset)
    return [Symbol(kernel.name, 0, called[0].offset if called else size), *called]
