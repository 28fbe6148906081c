"""The user's own rules in a run. Their ids are declared nowhere, and become known only when one fails."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from irval.triage.verdict import Verdict


def own_rules(rules: Iterable[str]) -> frozenset[str]:
    """Those of some ids that are not irval's."""
    if not (ids := frozenset(rules)):
        return ids
    from irval.validate.catalogue import RULES  # A run that finds no fault never pays for loading it.

    return ids.difference(RULES)


class IgnoredOwnRules:
    """Applies `--ignore` to the user's rules after they have run, so that an id that matches nothing is noticed."""

    def __init__(self, ignore: Iterable[str]) -> None:
        self.ids = own_rules(ignore)
        self._reported: set[str] = set()

    def apply(self, verdict: Verdict) -> Verdict:
        if not self.ids:
            return verdict
        self._reported.update(diagnostic.rule for diagnostic in verdict.diagnostics)
        return verdict.without(self.ids)

    def warnings(self) -> Iterator[str]:
        for rule in sorted(self.ids - self._reported):
            problem = f"--ignore {rule} had no effect: irval has no such rule, and none of yours reported it"
            yield "; ".join(filter(None, [problem, did_you_mean(rule, self._reported)]))


def did_you_mean(rule: str, others: Iterable[str] = ()) -> str:
    """A question that names the closest id among irval's and `others`; empty if none is close."""
    from difflib import get_close_matches

    from irval.validate.catalogue import RULES

    close = get_close_matches(rule, [*RULES, *others], n=1)
    return f"did you mean `{close[0]}`?" if close else ""
