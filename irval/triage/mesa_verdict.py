"""The verdict of a Mesa build's own validator, added to irval's."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from irval.ir import Shader
from irval.mesa.bridge import Mesa
from irval.mesa.errors import MesaFailure, Refused
from irval.triage.verdict import MesaVerdict, Verdict
from irval.validate.diagnostics import READING_RULES, Diagnostic, status_of
from irval.validate.mesa_conditions import look_up

_FOLDERS = re.compile(r"[^\s(]*/(?=[\w.]+:\d)")
# Mesa works these parts out for itself as it builds the shader, so it never sees what the text has wrong in them.
_NOT_HANDED_OVER = frozenset(
    {"block-predecessors", "block-start-predecessor", "block-successors", "block-extra-successor", "jump-successor"}
    | {"ssa-duplicate", "deref-member-type", "tex-coord-components"}
)


class MesaValidator:
    """Each process that calls this has a child of its own for Mesa."""

    def __init__(self, mesa: Mesa) -> None:
        self._first = mesa
        self._by_process = {os.getpid(): mesa}
        self._version = ".".join(map(str, mesa.version))

    def __call__(self, shader: Shader, verdict: Verdict, ignore: Collection[str]) -> Verdict:
        assert shader.source is not None
        opinion, found = self._opinion(shader, verdict, shader.source.line)
        diagnostics = [*verdict.diagnostics, *(each for each in found if each.rule not in ignore)]
        diagnostics.sort(key=lambda diagnostic: (not diagnostic.placed, diagnostic.line))
        return verdict._replace(status=status_of(diagnostics), diagnostics=tuple(diagnostics), by_mesa=opinion)

    def _opinion(self, shader: Shader, verdict: Verdict, start: int) -> tuple[MesaVerdict, list[Diagnostic]]:
        if any(diagnostic.rule in READING_RULES for diagnostic in verdict.diagnostics):
            return self._unchecked("part of it could not be read", start, placed=False)
        try:
            failure = self._mesa().validate(shader)
        except Refused as refusal:
            return self._unchecked(refusal.message, refusal.line or start, placed=refusal.line not in (0, start))
        errors = verdict.errors
        if failure is None:
            if unseen := next((each for each in verdict.diagnostics if each.rule in _NOT_HANDED_OVER), None):
                return self._unchecked(
                    f"what {unseen.rule} is about cannot be handed to it", unseen.line, unseen.placed
                )
            message = f"the validator of Mesa {self._version} accepts the shader in spite of this"
            notes = [Diagnostic("warning", "mesa-differs", message, it.line, placed=it.placed) for it in errors[:1]]
            return MesaVerdict(self._version, "accepted", differs=bool(errors)), notes
        if not failure.in_validator:
            return self._unchecked(f"it stopped outside its validator: {_short(failure.message)}", start, placed=False)
        if failure.kind in ("crash", "hang"):
            return self._unchecked(f"its validator gave no verdict: {_short(failure.message)}", start, placed=False)
        return MesaVerdict(self._version, "rejected", differs=not errors), self._errors(failure, start, verdict)

    def _unchecked(self, reason: str, line: int, placed: bool) -> tuple[MesaVerdict, list[Diagnostic]]:
        message = f"Mesa did not check this shader: {reason}"
        note = Diagnostic("warning", "mesa-unchecked", message, line, placed=placed)
        return MesaVerdict(self._version, "unchecked"), [note]

    def _errors(self, failure: MesaFailure, start: int, verdict: Verdict) -> list[Diagnostic]:
        diagnostics = []
        for line, condition in failure.errors or [(None, failure.message)]:
            message = f"Mesa {self._version}: {_short(condition)}"
            if not verdict.errors:  # Otherwise one of irval's own errors gives the meaning.
                match = look_up(condition)
                meaning = f" {match.fault.meaning}" if match and match.is_exact else ""
                message += f".{meaning} {self._own_finding(verdict)}"
            diagnostics.append(Diagnostic("error", "mesa-error", message, line or start, placed=bool(line)))
        return diagnostics

    def _own_finding(self, verdict: Verdict) -> str:
        release = self._first.version[:2]
        if verdict.mesa.overlaps(release, release):
            return "irval reports no error in this shader."
        return f"irval reports no error by the rules of Mesa {verdict.mesa}, which differ from this build's."

    def _mesa(self) -> Mesa:
        if os.getpid() not in self._by_process:
            first = self._first
            self._by_process[os.getpid()] = Mesa(
                first.build.folder, options=first.options, state=first.state, timeout=first.timeout
            )
        return self._by_process[os.getpid()]


def _short(condition: str) -> str:
    return _FOLDERS.sub("", " ".join(condition.split())).removesuffix(".")
