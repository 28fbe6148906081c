"""The report of `irval check` in SARIF 2.1.0, which code-scanning services and editors read."""

from __future__ import annotations

import json
import os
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


def sarif_report(results: Iterable[Checked | File]) -> Iterator[str]:
    """One run. A file that cannot be read is a notification of its invocation."""
    unreadable: list[File] = []

    def findings() -> Iterator[object]:
        for result in results:
            if isinstance(result, Checked):
                yield from (_result(result, diagnostic) for diagnostic in result.verdict.diagnostics)
            elif result.error is not None:
                unreadable.append(result)

    yield f'{{"$schema": "{_SCHEMA}", "version": "2.1.0", "runs": [{{\n"tool": {json.dumps(_tool())},\n'
    yield '"columnKind": "unicodeCodePoints",\n"results": ['
    yield from json_items(findings())
    notifications = [
        {"level": "error", "message": _message(file.error or ""), "locations": [_location(file.path)]}
        for file in unreadable
    ]
    invocation = {"executionSuccessful": not unreadable, "toolExecutionNotifications": notifications}
    yield f'],\n"invocations": [{json.dumps(invocation)}]}}]}}\n'


def _tool() -> object:
    rules = [
        {
            "id": rule.id,
            "shortDescription": _message(rule.summary),
            "fullDescription": _message(rule.reason),
            "help": _message(f"{rule.reason}\n\n`irval explain {rule.id}` shows an example."),
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in RULES.values()
    ]
    return {"driver": {"name": "irval", "version": version("irval"), "rules": rules}}


def _result(checked: Checked, diagnostic: Diagnostic) -> object:
    region = {"startLine": diagnostic.line}
    if diagnostic.span is not None:
        region |= {"startColumn": diagnostic.span.column, "endColumn": diagnostic.span.end_column}
    shader = {"stage": checked.verdict.identity.stage, "label": checked.source.label}
    return {
        "ruleId": diagnostic.rule,
        "level": diagnostic.severity,
        "message": _message(diagnostic.message),
        "locations": [_location(checked.source.path, region=region)],
        "properties": {key: value for key, value in shader.items() if value is not None},
    }


def _location(path: str, **more: object) -> object:
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(Path(path).as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **more}}


def _message(text: str) -> object:
    return {"text": text}
