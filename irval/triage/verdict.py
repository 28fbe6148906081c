"""The outcome of checking one dump, as plain data that can be cached and sent between processes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from contextlib import redirect_stdout
from typing import Literal, NamedTuple, TypeAlias

from irval.ir import Shader, Source
from irval.ir.signatures import SIGNATURES, Signatures
from irval.read.reader import parse_source
from irval.text import shown_path
from irval.triage.memory import collect_dead_shaders
from irval.validate import validate
from irval.validate.diagnostics import Diagnostic, Status, status_of
from irval.validate.report import Report
from irval.validate.versions import Mesa, assumed_mesa

MesaStatus: TypeAlias = Literal["accepted", "rejected", "unchecked"]


class Options(NamedTuple):
    """The options of `validate` that a command line can set."""

    strict: bool = False
    ignore: tuple[str, ...] = ()
    signatures: Signatures = SIGNATURES
    mesa_version: str | None = None
    divergence: bool = False
    rules: tuple[str, ...] = ()
    """The user's checks, as `module:name`. A name can be sent to a worker, which a function often cannot."""
    mesa_validator: Callable[[Shader, Verdict, Collection[str]], Verdict] | None = None
    """Adds what a build of Mesa says to a verdict, but for the rules that are ignored."""


class Identity(NamedTuple):
    """What the header says about which shader this is. A field that it lacks is empty."""

    stage: str | None
    source_hash: str
    name: str
    label: str


class MesaVerdict(NamedTuple):
    """What the validator of a Mesa build said."""

    version: str
    status: MesaStatus
    differs: bool = False
    """Whether just one of the two validators found an error."""


class Verdict(NamedTuple):
    identity: Identity
    status: Status
    diagnostics: tuple[Diagnostic, ...]
    mesa: Mesa
    """The versions whose rules were applied."""
    instructions: int
    by_mesa: MesaVerdict | None = None

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    def without(self, rules: Collection[str]) -> Verdict:
        """The verdict as it would be if these rules had held."""
        kept = tuple(diagnostic for diagnostic in self.diagnostics if diagnostic.rule not in rules)
        return self._replace(status=status_of(kept), diagnostics=kept)


def read_shader(source: Source) -> Shader:
    """Parse a dump and leave `source` unchanged, as it is when a worker or the cache gives the verdict."""
    collect_dead_shaders()
    return parse_source(source.copy())


def judge(source: Source, options: Options) -> Verdict:
    """Parse and validate one dump."""
    try:
        shader = read_shader(source)
        report = _validate(shader, options)
        mesa = assumed_mesa(shader, options.mesa_version)
        instructions = sum(1 for function in shader.impls for _ in function.instructions())
        verdict = Verdict(_identity(shader), report.status, tuple(report.diagnostics), mesa, instructions)
        return options.mesa_validator(shader, verdict, options.ignore) if options.mesa_validator else verdict
    except Exception as error:
        error.add_note(f"while checking the dump at {shown_path(source.path)}:{source.line}")
        raise


def _validate(shader: Shader, options: Options) -> Report:
    keywords = options._asdict()
    del keywords["mesa_validator"]
    if not keywords.pop("rules"):
        return validate(shader, edited=False, **keywords)
    from irval.validate.user_code import load_rules  # Only a run with --rules pays for it.

    with redirect_stdout(sys.stderr):  # What a rule prints must not spoil the report.
        return validate(shader, edited=False, checks=load_rules(options.rules), **keywords)


def judge_all(sources: list[Source], options: Options) -> list[Verdict]:
    return [judge(source, options) for source in sources]


def _identity(shader: Shader) -> Identity:
    info = shader.info
    return Identity(shader.stage, info.source_hash, info.name, info.label)
