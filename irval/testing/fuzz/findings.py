"""Telling failures apart, and saving one with its report and the command that shows it again."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from itertools import count
from pathlib import Path

from attrs import define

from irval.errors import InputError
from irval.files import write_atomically
from irval.ir import Const, Instr, Shader
from irval.ir.clone import clone
from irval.launch.saving import save_launch
from irval.mesa.bridge import DEFAULT_TIMEOUT
from irval.testing.failures import CheckFailed
from irval.testing.pass_failure import PassFailed, Symptom, recurrence
from irval.testing.reducer import renumbered_text
from irval.testing.reducer.edits import instructions, remove_for_constant
from irval.text import plural, shown_path
from irval.validate import validate
from irval.validate.catalogue import RULES

BY_OPERATIONS = ("results", "promise")
"""The kinds of failure whose symptom is the same for every bug of a pass."""
_DEEDS = {
    "crash": "crashes",
    "assertion": "fails an assertion",
    "hang": "hangs",
    "invalid": "makes the shader invalid",
    "progress": "changes the shader, but reports no progress",
    "results": "changes what the shader computes",
    "promise": "breaks a promise",
}
_LONGEST_NAME = 80


@define
class Finding:
    symptom: Symptom
    operations: frozenset[str]
    """What the pass takes out of the reduced shader, for the kinds that are told apart by that."""
    instructions: int
    folder: Path = Path()
    repeats: int = 0
    is_cut_short: bool = False
    """Whether the run was stopped while it was being reduced, so that most of its operations may be innocent."""

    @staticmethod
    def of(failure: PassFailed) -> Finding:
        operations = _operations_removed(failure) if failure.kind in BY_OPERATIONS else frozenset()
        return Finding(failure.symptom, operations, failure.instructions)

    def is_like(self, other: Finding) -> bool:
        """A shader that did not reduce fully has further operations."""
        fewer, more = sorted((self.operations, other.operations), key=len)
        return self.symptom == other.symptom and (fewer <= more if fewer else not more)

    def __str__(self) -> str:
        detail = self.symptom.detail or ("" if self.is_cut_short else ", ".join(sorted(self.operations)))
        size = plural(self.instructions, "instruction") + (", not fully reduced" if self.is_cut_short else "")
        return f"{headline(self.symptom)}{f' ({detail})' if detail else ''}, in {size}"


def headline(symptom: Symptom) -> str:
    return f"{symptom.culprit} {_DEEDS[symptom.kind]}"


def _operation(instr: Instr) -> str:
    return getattr(instr, "op", None) or type(instr).__name__.lower()


def _operations(shader: Shader) -> Counter[str]:
    return Counter(_operation(instr) for instr in instructions(shader) if not isinstance(instr, Const))


def _operations_removed(failure: PassFailed) -> frozenset[str]:
    try:
        after = failure.trial.without_running().run(failure.shader).after
    except CheckFailed:  # The pass does not do the same each time.
        return frozenset()
    return frozenset(_operations(failure.shader) - _operations(after))


def apart_from(known: Finding, failure: PassFailed) -> PassFailed | None:
    """What is left of a failure once the shader lacks an operation that a known one needs. None if nothing is.

    One run tells that, where reducing the shader would take hundreds.
    """
    present = _operations(failure.shader)
    if not known.operations:
        return None
    if not known.operations <= present.keys():
        return failure
    rarest, shader = min(sorted(known.operations), key=present.__getitem__), clone(failure.shader)
    remove_for_constant(1, [instr for instr in instructions(shader) if _operation(instr) == rarest], shader)
    return recurrence(failure, failure.trial, shader) if validate(shader, edited=True).ok else None


def save(failure: PassFailed, finding: Finding, origin: str, parent: Path) -> Path:
    """Write `shader.nir`, `report.txt` and any inputs into a new folder, and give that."""
    names = "-".join(name.partition("(")[0] for name, _ in failure.trial.steps)
    folder = _new_folder(parent, f"{re.sub(r'[^A-Za-z0-9_-]+', '_', names)[:_LONGEST_NAME]}-{failure.kind}")
    write_atomically(folder / "shader.nir", renumbered_text(failure.shader).encode())
    launch = None
    if failure.launch and not failure.launch.is_made_up:
        launch = folder.absolute() / "launch.json"
        save_launch(failure.launch, launch)
    command = reproduction(failure, str(folder.absolute() / "shader.nir"), launch)
    report = f"{finding}\nFound on {origin}. To see it again:\n\n    {command}\n\n{failure}\n"
    write_atomically(folder / "report.txt", report.encode())
    return folder


def _new_folder(parent: Path, stem: str) -> Path:
    for number in count(1):
        folder = parent / f"{stem}-{number}"
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{shown_path(folder)}: cannot write: {error.strerror}") from None
        break
    return folder


def pass_arguments(failure: PassFailed) -> list[str]:
    """The words of a command line that name the failure's passes, and their Mesa."""
    mesa_words = [word for mesa in failure.trial.mesas for word in mesa.arguments()]
    limit = failure.trial.timeout or max((mesa.timeout for mesa in failure.trial.mesas), default=0)
    if mesa_words and failure.kind == "hang" and limit != DEFAULT_TIMEOUT:
        mesa_words += ["--mesa-timeout", f"{limit:g}"]
    return [*mesa_words, "-p", ",".join(name for name, _ in failure.trial.steps)]


def reproduction(failure: PassFailed, shader: str, launch: Path | None = None) -> str:
    """A line for a shell. `opt` and `equiv` show most kinds, and only `fuzz` makes the remaining checks."""
    opt, seed = shlex.join(["irval", "opt", shader, *pass_arguments(failure)]), str(failure.trial.first_seed)
    if failure.kind == "results":
        inputs = ["--launch", str(launch)] if launch else ["--seed", seed]
        return f"{opt} | {shlex.join(['irval', 'equiv', shader, '-', *inputs])}"
    if failure.trial.mesas and failure.symptom.detail in RULES:  # Mesa's own validator lets it pass.
        return f"{opt} | irval check -"
    if failure.kind in ("crash", "assertion", "invalid") or (failure.trial.mesas and failure.kind == "hang"):
        return opt
    return shlex.join(["irval", "fuzz", *pass_arguments(failure), "--seed", seed, shader])
