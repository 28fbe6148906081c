"""One shader through the passes, in whichever process, and how that ended."""

from __future__ import annotations

import os
import random
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from irval.errors import InputError, IrvalError, bug_report
from irval.ir import Shader, Source, modernize
from irval.launch.model import Launch
from irval.mesa.bridge import Mesa
from irval.passes.pipeline import PASSES
from irval.passes.runner import find_pass
from irval.testing.failures import CheckFailed, Untestable
from irval.testing.generator import Generated, generate
from irval.testing.generator.opcodes import OPCODE_FEATURES, opcode_shader
from irval.testing.pass_failure import PassFailed, Symptom, isolated
from irval.testing.trial import Inconclusive, Outcome, Trial
from irval.text import shown_path
from irval.triage.memory import collect_kept_shaders
from irval.triage.verdict import Options, read_shader
from irval.validate import validate
from irval.validate.versions import NEW_SYNTAX, REFERENCE, parse_version

Ending: TypeAlias = Literal["unchanged", "compared", "not compared", "refused", "failed", "bug"]

OPCODE_SWEEP = "opcodes"
"""The name by which the shaders that go through the table of opcodes are left out."""

_STAGES = ("compute", "compute", "fragment", "compute", "compute", "vertex", "compute")
_OPCODES_EVERY = 4
_ON_THE_STAGE = re.compile(r"info\.stage\b")


class MesaSettings(NamedTuple):
    """What it takes for each process to open a Mesa of its own."""

    build: Path
    options: tuple[str, ...]
    state: tuple[str, ...]
    callbacks: tuple[Path, ...]

    def opened(self) -> Mesa:
        return _open(self, os.getpid())


@cache
def _open(settings: MesaSettings, _process: int) -> Mesa:
    return Mesa(settings.build, options=settings.options, state=settings.state, callbacks=settings.callbacks)


class Subject(NamedTuple):
    """What is fuzzed. It is plain data, so that a worker can be sent it."""

    passes: tuple[str, ...]
    mesa: MesaSettings | None
    seed: int
    timeout: float
    without: frozenset[str] = frozenset()
    stage: str | None = None


class Case(NamedTuple):
    subject: Subject
    number: int
    dump: Source | None = None
    """Without one, the shader is generated."""
    is_hurried: bool = False
    """Whether a hang is known already, and not worth waiting for again."""

    def __str__(self) -> str:
        if self.dump:
            return f"{shown_path(self.dump.path)}:{self.dump.line}"
        return f"generated shader {self.number + 1} of seed {self.subject.seed}"


class Screened(NamedTuple):
    ending: Ending
    changers: Sequence[str] = ()
    reason: str = ""
    """Why the shader was refused or not compared, or the report of irval's own bug."""
    symptom: Symptom | None = None


def screen(case: Case, _: Options | None = None) -> Screened:
    collect_kept_shaders()
    with redirect_stdout(sys.stderr):
        return _screen(case)


def _screen(case: Case) -> Screened:
    try:
        outcome = attempt(case, explains=False)
    except PassFailed as failure:
        if failure.symptom.culprit in PASSES and isinstance(failure.__cause__, IrvalError):
            return Screened("refused", reason=str(failure.__cause__))
        if failure.kind == "assertion" and _ON_THE_STAGE.search(failure.symptom.detail):
            return Screened("refused", reason=f"{failure.symptom.culprit} is for other stages; choose with --stage")
        is_anonymous = failure.kind == "invalid" and failure.symptom.culprit == failure.trial.name
        return Screened("failed", symptom=(isolated(failure) if is_anonymous else failure).symptom)
    except Untestable as refusal:
        return Screened("refused", reason=str(refusal))
    except Inconclusive as doubt:
        outcome = doubt.outcome
    except CheckFailed as misuse:
        raise InputError(str(misuse)) from None
    except (IrvalError, MemoryError, OSError):
        raise
    except Exception as error:  # The other shaders may still show something.
        error.add_note(f"on {case}")
        return Screened("bug", reason=bug_report(error))
    if outcome.obstacle:
        return Screened("not compared", outcome.changers, outcome.obstacle)
    return Screened("compared" if outcome.changers else "unchanged", outcome.changers)


def attempt(case: Case, *, explains: bool) -> Outcome:
    subject = case.subject
    launches: list[Launch] = []
    if case.dump:
        shader = valid_shader(case.dump)
    else:
        generated = _generate(subject, case.number)
        shader, launches = generated.shader, [generated.launch]
    steps = [(name, subject.mesa.opened() if subject.mesa else find_pass(name)) for name in subject.passes]
    trial = Trial(steps, launches=launches, explains=explains, first_seed=subject.seed, timeout=subject.timeout)
    try:
        return (trial.hurried() if case.is_hurried else trial).run(shader)
    except PassFailed:
        if not validate(shader, edited=True).ok:  # Asked only now, to save time.
            raise AssertionError("the generated shader is invalid") from None
        raise


def valid_shader(dump: Source) -> Shader:
    shader = read_shader(dump)
    if dump.excerpt:
        raise Untestable("the dump is only an excerpt")
    if not (report := validate(shader, edited=False)).ok:
        raise Untestable(f"the dump is {report.status}; `irval check` says why")
    modernize(shader)
    return shader


def _generate(subject: Subject, number: int) -> Generated:
    release = parse_version(subject.mesa.opened().release) if subject.mesa else REFERENCE
    turn, place = divmod(number, _OPCODES_EVERY)
    if place == 0 and subject.stage in (None, "compute") and not subject.without & {OPCODE_SWEEP, *OPCODE_FEATURES}:
        return opcode_shader(subject.seed, turn, release)
    without = set(subject.without) - {OPCODE_SWEEP}
    if release < NEW_SYNTAX:  # `@decl_reg` came with it.
        without.add("registers")
    seed = random.Random(f"{subject.seed} {number}").getrandbits(64)
    return generate(seed, without=without, stage=subject.stage or _STAGES[number % len(_STAGES)])
