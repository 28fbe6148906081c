"""Telling what became of a worker that died, in Mesa's words and on the user's lines."""

from __future__ import annotations

import re
import signal
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from irval.ir.nodes import Instr, Shader, Variable
from irval.mesa.child import Outcome, Report
from irval.mesa.errors import FailureKind, MesaFailure, Refused
from irval.print.diff import diff, diff_text
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.text import shown_path
from irval.validate.mesa_conditions import look_up

_BANNER = "NIR validation failed"
_ASSERTION = re.compile(r"^(?:shim-\w+: )?(.*Assertion .*failed.*)$", re.MULTILINE)
_SANITIZER = re.compile(r"^SUMMARY: (.*)$", re.MULTILINE)
_ERROR = re.compile(r"\berror: (.*\(.+:\d+\))")
_HANG_SIGNALS = (-signal.SIGPROF, -signal.SIGALRM, -signal.SIGXFSZ)
_UNSET_METADATA = "nir_metadata_not_properly_reset"
_OWN_FUNCTIONS = re.compile(r"call_\w+|run_(pass|request)|do_\w+|load_shader|report_(text|origins)")
_LINES_SHOWN = 20
_ERRORS_SHOWN = 10


class Error(NamedTuple):
    """One of the validator's."""

    message: str
    line: int | None = None
    """In the user's file."""
    printed: str = ""
    """The line that Mesa printed above it."""


def place_of(shader: Shader, line: int = 0) -> str:
    """The start of a message about a shader."""
    return f"{shown_path(shader.source.path)}:{line or shader.source.line}: " if shader.source else ""


def diagnose(
    outcome: Outcome, shader: Shader, instrs: Mapping[int, Instr], passes: Sequence[str], program: Path
) -> MesaFailure:
    """`instrs` has the shader's instructions by their objects, and `passes` the names of those that were to run.

    Raises `Refused` if Mesa died while the shader was being built, for then no pass or validator has seen it.
    """
    report, output = outcome.report, outcome.output
    suspect = _suspect_line(report, instrs)
    if not report.step:
        raise Refused(f"Mesa stopped while irval was building the shader in it: {_death(outcome)[1]}", suspect)
    name = passes[report.passes_begun - 1] if report.passes_begun else None
    errors: list[Error] = []
    details = output.splitlines()[-_LINES_SHOWN:]
    kind: FailureKind
    if _BANNER in output:
        # A pass may validate as it goes, and then it is not known which instructions it has kept.
        origins = [instrs.get(number) for number in report.origins] if report.step == "origins" else []
        errors = _errors(output[output.index(_BANNER) :], shader, origins)
        kind, message = "invalid", errors[0].message if errors else "the validator could not print the shader"
        title = f"Mesa's validator rejects the shader{f' after {name}' if name else ''}"
        details = [line for error in errors[:_ERRORS_SHOWN] for line in _shown(error, shader)] or details
        details += [f"and {len(errors) - _ERRORS_SHOWN} more"] * (len(errors) > _ERRORS_SHOWN)
        if (match := look_up(message)) and match.is_exact:
            details.append(f"{match.fault.meaning} {match.fault.cause if name else ''}".strip())
    else:
        kind, message = _death(outcome)
        stack = _stack(tuple(report.frames), program)
        if kind == "crash" and stack:
            message += f" {stack[0]}"
        verb = {"assertion": "failed an assertion", "hang": "hung", "crash": "crashed"}[kind]
        title = f"{_culprit(name, report.step)} {verb}: {message}"
        details = [*(line for line in details if message not in line), *stack]
        details[:0] = [f"probably at {written}" for written in _written(shader, suspect)]
        if _UNSET_METADATA in message:
            details = [f"{name} returned true, but did not say which metadata it preserved in each function"]
    text = "\n".join([place_of(shader) + title, *(f"  {line}" for line in _without_repeats(details))])
    placed = [(error.line, error.message) for error in errors]
    return MesaFailure(text, kind, name, message, placed, output, kind == "invalid" or report.step == "origins")


def _without_repeats(lines: Iterable[str]) -> list[str]:
    """A pass that recurses or prints without end would fill the report with one line."""
    runs = ((line, len(list(run))) for line, run in groupby(lines))
    return [f"{line}  (repeated)" if count > 1 else line for line, count in runs]


def _suspect_line(report: Report, instrs: Mapping[int, Instr]) -> int:
    """A pass hands its instruction down through its functions, and mostly holds others only once. 0 if it held none."""
    lines = Counter(instrs[number].line for number in report.held)
    return max(lines, key=lines.__getitem__, default=0)


def _culprit(name: str | None, step: str) -> str:
    if step == "pass":
        return str(name)
    return f"{f'after {name}' if name else 'before any pass'}, Mesa's {'printer' if step == 'printing' else 'checks'}"


def _death(outcome: Outcome) -> tuple[FailureKind, str]:
    if outcome.status in _HANG_SIGNALS:
        return "hang", "it printed without end" if outcome.status == -signal.SIGXFSZ else "it ran out of time"
    if outcome.status == -signal.SIGABRT and (found := _ASSERTION.findall(outcome.output)):
        return "assertion", found[-1]
    if found := _SANITIZER.findall(outcome.output):
        return "crash", found[-1]
    if outcome.status < 0:
        return "crash", signal.strsignal(-outcome.status) or f"signal {-outcome.status}"
    return "crash", f"it exited with status {outcome.status}"


@lru_cache
def _stack(frames: tuple[str, ...], program: Path) -> list[str]:
    """Mesa's functions that were running. A build with debug information gives their lines too."""
    if not frames:
        return []
    # An address follows its call, and may be on the next line.
    addresses = [hex(int(frame, 16) - 1) for frame in frames]
    try:
        lines = subprocess.run(
            ["addr2line", "-fCe", program, *addresses], capture_output=True, text=True, check=False
        ).stdout.splitlines()
    except OSError:
        return []
    stack = []
    for function, place in zip(lines[::2], lines[1::2], strict=False):
        if _OWN_FUNCTIONS.fullmatch(function):
            break
        if function not in ("??", "report_crash"):
            stack.append(f"in {function}" + ("" if "?" in place else f" ({place})"))
    return stack


def _errors(dump: str, shader: Shader, origins: Sequence[Instr | None]) -> list[Error]:
    """The validator prints the shader with each error under its instruction or variable."""
    source = next(scan_text(dump, "<Mesa>"), None)
    lines: dict[int, int] = {}
    if source is not None:
        printed = parse_source(source)
        instrs = [instr for function in printed.impls for instr in function.instructions()]
        if len(instrs) == len(origins):
            pairs = zip(instrs, origins, strict=True)
            lines = {new.line: old.line for new, old in pairs if old and type(old) is type(new)}
        declared = {each.name: each.line for each in _variables(shader)}
        lines |= {each.line: declared[each.name] for each in _variables(printed) if each.name in declared}
    errors, subject = [], (0, "")
    for number, text in enumerate(dump.split("\n"), 1):
        found = _ERROR.search(text)
        if text.endswith("additional errors:"):
            subject = 0, ""
        elif before := text[: found.start() if found else None].strip():
            subject = number, before
        if found:
            errors.append(Error(found[1], lines.get(subject[0]) or None, subject[1]))
    return sorted(errors, key=_rank)


def _rank(error: Error) -> int:
    """Mesa lists the errors of no instruction in the order of a hash table, which differs from run to run."""
    return 0 if error.printed else int(error.message.rpartition(":")[2].removesuffix(")"))


def _variables(shader: Shader) -> list[Variable]:
    return [*shader.variables, *(variable for function in shader.impls for variable in function.variables)]


def _shown(error: Error, shader: Shader) -> list[str]:
    lines = _written(shader, error.line or 0)
    if error.printed and not (lines and _words(lines[0])[-len(_words(error.printed)) :] == _words(error.printed)):
        lines.append(f"in Mesa: {error.printed}")
    return [*lines, f"{'  ' if lines else ''}error: {error.message}"]


def _written(shader: Shader, line: int) -> list[str]:
    """One of the user's lines after its place, if the shader was read from a text."""
    source = shader.source
    return [place_of(shader, line) + source.lines[source.position(line)].strip()] if source and line else []


def _words(line: str) -> list[str]:
    """A line of NIR without its comment, its spacing and the hints of its constants."""
    return re.sub(r"//.*| \((?:0x|-?\d|true|false)[^)]*\)", "", line).split()


def hidden_progress(name: str, shader: Shader, before: Shader, after: Shader) -> MesaFailure:
    message = "it changed the shader, but returned false"
    changes = diff_text(diff(before, after), "before", "after").splitlines()
    lines = [f"{place_of(shader)}{name} hid its progress: {message}", *(f"  {it}" for it in changes[:_LINES_SHOWN])]
    return MesaFailure("\n".join(lines), "progress", name, message)
