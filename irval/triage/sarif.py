"""The report of `irval check` in SARIF 2.1.0, which code-scanning services and editors read."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.triage.reports import json_items
from irval.validate.catalogue import RULES
from irval.validate.diagnostics import Diagnostic

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/os/schemas/sarif-schema-2.1.0.json"
_NUMBERING = re.compile(r"(?:%|\bssa_|\bblock_|\bb)\d+")


def sarif_report(results: Iterable[Checked | File]) -> Iterator[str]:
    """One run. A file that cannot be read is a notification of its invocation."""
    unreadable: list[File] = []
    users_rules: set[str] = set()

    def findings() -> Iterator[object]:
        fingerprints = _Fingerprints()
        for result in results:
            if isinstance(result, Checked):
                for diagnostic in result.verdict.diagnostics:
                    if diagnostic.rule not in RULES:
                        users_rules.add(diagnostic.rule)
                    yield _result(result, diagnostic, fingerprints.of(result, diagnostic))
            elif result.error is not None:
                unreadable.append(result)

    yield f'{{"$schema": "{_SCHEMA}", "version": "2.1.0", "runs": [{{\n'
    yield '"columnKind": "unicodeCodePoints",\n"results": ['
    yield from json_items(findings())
    notifications = [
        {"level": "error", "message": _message(file.error or ""), "locations": [_location(file.path)]}
        for file in unreadable
    ]
    invocation = {"executionSuccessful": not unreadable, "toolExecutionNotifications": notifications}
    yield f'],\n"tool": {json.dumps(_tool(users_rules))},\n"invocations": [{json.dumps(invocation)}]}}]}}\n'


class _Fingerprints:
    """Names by which a service knows a finding again after lines have moved or values have been renumbered."""

    def __init__(self) -> None:
        self._path = ""
        self._seen: Counter[str] = Counter()

    def of(self, checked: Checked, diagnostic: Diagnostic) -> str:
        source = checked.source
        if source.path != self._path:
            self._path, self._seen = source.path, Counter()
        line = source.lines[source.position(diagnostic.line)] if source.lines else ""
        words = [diagnostic.rule, source.label or "", *_NUMBERING.sub("", line).split()]
        digest = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:16]
        self._seen[digest] += 1
        return f"{digest}:{self._seen[digest]}"


def _tool(users_rules: set[str]) -> object:
    rules: list[object] = [
        {
            "id": rule.id,
            "shortDescription": _message(rule.summary),
            "fullDescription": _message(rule.reason),
            "help": _message(f"{rule.reason}\n\n`irval explain {rule.id}` shows an example."),
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in RULES.values()
    ]
    rules += [{"id": rule} for rule in sorted(users_rules)]
    return {"driver": {"name": "irval", "version": version("irval"), "rules": rules}}


def _result(checked: Checked, diagnostic: Diagnostic, fingerprint: str) -> object:
    region = {"startLine": diagnostic.line, "endLine": diagnostic.line}
    if diagnostic.span is not None:
        region |= {"startColumn": diagnostic.span.column, "endColumn": diagnostic.span.end_column}
    shader = {"stage": checked.verdict.identity.stage, "label": checked.source.label}
    return {
        "ruleId": diagnostic.rule,
        "level": diagnostic.severity,
        "message": _message(diagnostic.message),
        "locations": [_location(checked.source.path, region=region)],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": {key: value for key, value in shader.items() if value is not None},
    }


def _location(path: str, **more: object) -> object:
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(Path(path).as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **more}}


def _message(text: str) -> object:
    return {"text": text}
