"""Statements that work across a subgroup of at most 32. They read only lanes that are active."""

from __future__ import annotations

from irval.testing.generator.inputs import COUNTER_OPS
from irval.testing.generator.writer import Writer


def _vote(w: Writer) -> None:
    op = w.genes.choice(("vote_any", "vote_all", "vote_ieq"))
    tested = w.pick("int", 32) if op == "vote_ieq" else w.pick("bool")
    w.add(w.b.intrinsic(op, w.whole(tested)), "bool")


def _elect(w: Writer) -> None:
    w.add(w.b.intrinsic("elect"), "bool")


def _ballot(w: Writer) -> None:
    w.add(w.b.intrinsic("ballot", w.whole(w.operand("bool")), bit_size=32, num_components=1), "int")


def _first(w: Writer) -> None:
    w.add(w.b.intrinsic("read_first_invocation", w.whole(w.pick("int"), w.width())), "int")


def _shuffle(w: Writer) -> None:
    b, value = w.b, w.whole(w.pick("int"), w.width())
    active = b.intrinsic("ballot", True, bit_size=32, num_components=1)
    if w.genes.chance(0.3):
        w.add(b.intrinsic("read_invocation", value, b.ufind_msb(active)), "int")
        return
    wanted = b.iand(w.read(w.pick("int", 32)), w.genes.choice((7, 15, 31)))
    lane = b.bcsel(b.ine(b.iand(b.ushr(active, wanted), 1), 0), wanted, b.intrinsic("load_subgroup_invocation"))
    w.add(b.intrinsic("shuffle", value, lane), "int")


def _combine(w: Writer) -> None:
    """Never floats, whose sum depends on the order."""
    op, how = w.genes.choice(("reduce", "inclusive_scan", "exclusive_scan")), w.genes.choice((*COUNTER_OPS, "imul"))
    w.add(w.b.intrinsic(op, w.whole(w.pick("int")), reduction_op=how), "int")


def subgroup(w: Writer) -> None:
    w.genes.choice((_combine, _combine, _vote, _ballot, _first, _shuffle, _elect))(w)
