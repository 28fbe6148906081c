"""Choosing among the signatures that one name has had in different versions of Mesa."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from irval.ir import Instr
from irval.ir.signatures import Signature
from irval.validate.state import State

Checked = TypeVar("Checked", bound=Instr)


def check_any_signature(
    state: State, instr: Checked, signatures: Sequence[Signature], check: Callable[[State, Checked, Signature], None]
) -> None:
    """Accept any signature that fits. If none does, report on the closest, or on that of the dump's own Mesa."""
    best = signatures[0]
    if len(signatures) > 1:
        ranks = []
        for signature in signatures:
            trial = state.trial()
            check(trial, instr, signature)
            if not trial.failures:
                return
            counts_differ = any(rule.endswith("-src-count") for rule in trial.errors)
            ranks.append((bool(trial.errors), counts_differ, not signature.since <= state.version <= signature.until))
        best = signatures[ranks.index(min(ranks))]
    check(state, instr, best)
