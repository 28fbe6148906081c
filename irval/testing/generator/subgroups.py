"""Statements that work across a subgroup of at most 32. They read only lanes that are active."""

from __future__ import annotations

from irval.testing.generator.inputs import COUNTER_OPS
from irval.testing.generator.writer import Writer


def _vote(writer: Writer) -> None:
    op = writer.choices.one_of(("vote_any", "vote_all", "vote_ieq"))
    tested = writer.pick("int", 32) if op == "vote_ieq" else writer.pick("bool")
    writer.add(writer.builder.intrinsic(op, writer.read_def(tested)), "bool")


def _elect(writer: Writer) -> None:
    writer.add(writer.builder.intrinsic("elect"), "bool")


def _ballot(writer: Writer) -> None:
    writer.add(
        writer.builder.intrinsic("ballot", writer.read_def(writer.operand("bool")), bit_size=32, num_components=1),
        "int",
    )


def _first(writer: Writer) -> None:
    writer.add(
        writer.builder.intrinsic("read_first_invocation", writer.read_def(writer.pick("int"), writer.width())), "int"
    )


def _shuffle(writer: Writer) -> None:
    b, value = writer.builder, writer.read_def(writer.pick("int"), writer.width())
    active = b.intrinsic("ballot", True, bit_size=32, num_components=1)
    if writer.choices.chance(0.3):
        writer.add(b.intrinsic("read_invocation", value, b.ufind_msb(active)), "int")
        return
    wanted = b.iand(writer.read(writer.pick("int", 32)), writer.choices.one_of((7, 15, 31)))
    lane = b.bcsel(b.ine(b.iand(b.ushr(active, wanted), 1), 0), wanted, b.intrinsic("load_subgroup_invocation"))
    writer.add(b.intrinsic("shuffle", value, lane), "int")


def _combine(writer: Writer) -> None:
    """A reduction or a scan. It never takes floats, whose sum depends on the order."""
    op, how = (
        writer.choices.one_of(("reduce", "inclusive_scan", "exclusive_scan")),
        writer.choices.one_of((*COUNTER_OPS, "imul")),
    )
    writer.add(writer.builder.intrinsic(op, writer.read_def(writer.pick("int")), reduction_op=how), "int")


def subgroup(writer: Writer) -> None:
    writer.choices.one_of((_combine, _combine, _vote, _ballot, _first, _shuffle, _elect))(writer)
