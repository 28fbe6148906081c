"""Recognizing the mixed lines of two dumps. To parse them would be to invent faults."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.read.log.line_patterns import INSTRUCTION, LABEL

MIXED = "the lines of two dumps are mixed here, so they are not checked; make the driver compile on one thread"

_GLOBAL = re.compile(r"\s*decl_(?:function |var .*, [0-9]+\)$)")


def is_mixed(body: Sequence[str]) -> bool:
    """Whether an `impl` has what Mesa never prints in one: blocks out of order, a value defined twice, a global."""
    labels = [int(found[1]) for line in body if (found := LABEL.match(line.lstrip()))]
    values = [found[1] for line in body if (found := INSTRUCTION.match(line.lstrip())) and found[1]]
    return labels != list(range(len(labels))) or len(set(values)) < len(values) or any(map(_GLOBAL.match, body))
