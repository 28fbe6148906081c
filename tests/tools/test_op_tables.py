"""Merging a tiny Mesa tree into tiny tables."""

import shutil

import pytest
from click.testing import CliRunner

from irval.ir.ops import rows
from tools import op_tables

OPCODES = """\
from types import SimpleNamespace as Opcode

def binary(properties):
    return Opcode(
        output_type="int", output_size=0, input_types=["int", "uint32"], input_sizes=[0, 2],
        algebraic_properties=properties,
    )

opcodes = {"known": binary(""), "added": binary("2src_commutative associative ")}
"""
INTRINSICS = """\
from types import SimpleNamespace as Intrinsic

def load(indices, *flags):
    return Intrinsic(
        src_components=[-1, 1], has_dest=True, dest_components=0, bit_sizes=[], indices=indices,
        flags=[f"NIR_INTRINSIC_{flag}" for flag in flags],
    )

INTR_OPCODES = {
    "load_changed": load(["NIR_INTRINSIC_ACCESS"], "CAN_ELIMINATE", "CAN_REORDER"),
    "load_new": load([], "CAN_ELIMINATE", "CAN_REORDER"),
    "load_lane": load([], "CAN_ELIMINATE", "CAN_REORDER", "SUBGROUP"),
}
"""
ALU_TABLE = "# The head.\ndropped\tint\tint\t21.2\t22.3\nknown\tint\tint uint32x2\t21.2\t25.0\t-\tselect\n"
INTRINSIC_TABLE = "load_changed\t-1 1\t0\t-\t-\t-\t21.2\t25.0\tremove\tload\tssbo\tbuffer offset\n"


@pytest.fixture
def tree(tmp_path):
    folder = tmp_path / "mesa/src/compiler/nir"
    folder.mkdir(parents=True)
    (folder / "nir_opcodes.py").write_text(OPCODES)
    (folder / "nir_intrinsics.py").write_text(INTRINSICS)
    (tmp_path / "mesa/VERSION").write_text("26.1.0-devel\n")
    (tmp_path / "alu.tsv").write_text(ALU_TABLE)
    (tmp_path / "intrinsics.tsv").write_text(INTRINSIC_TABLE)
    return tmp_path / "mesa"


def merge(tree):
    return CliRunner().invoke(op_tables.main, [str(tree), "--tables", str(tree.parent)], catch_exceptions=False)


def tables(folder):
    return [(folder / name).read_text() for name in ("alu.tsv", "intrinsics.tsv")]


def test_a_merge_adds_names_signatures_and_versions_and_loses_nothing(tree):
    result = merge(tree)
    alu, intrinsics = tables(tree.parent)
    assert alu.splitlines() == [
        "# The head.",
        "added\tint\tint uint32x2\t26.1\t26.1\tcommutative",
        "dropped\tint\tint\t21.2\t22.3",
        "known\tint\tint uint32x2\t21.2\t26.1\t-\tselect",
    ]
    assert intrinsics.splitlines() == [
        "load_changed\t-1 1\t0\t-\t-\taccess\t26.1\t26.1\tremove\tload\tssbo\tbuffer offset",
        "load_changed\t-1 1\t0\t-\t-\t-\t21.2\t25.0",
        "load_lane\t-1 1\t0\t-\t-\t-\t26.1\t26.1\tremove",
        "load_new\t-1 1\t0\t-\t-\t-\t26.1\t26.1\treorder",
    ]
    assert result.stderr == "in Mesa 26.1, load_changed has freedom `reorder`; the table's `remove` is kept\n"


def test_a_second_merge_changes_nothing(tree):
    merge(tree)
    once = tables(tree.parent)
    merge(tree)
    assert tables(tree.parent) == once


def test_another_signature_for_a_known_version_is_reported(tree):
    (tree / "VERSION").write_text("24.0.5")
    assert "load_changed has another signature than its row for 21.2 to 25.0" in merge(tree).stderr


@pytest.mark.parametrize("spoiled", ["VERSION", "src/compiler/nir/nir_intrinsics.py"])
def test_a_bad_tree_leaves_the_tables_alone(tree, spoiled):
    (tree / spoiled).write_text("nonsense")
    result = merge(tree)
    assert (result.exit_code, tables(tree.parent)) == (2, [ALU_TABLE, INTRINSIC_TABLE])
    assert spoiled in result.stderr


def test_the_real_tables_are_written_back_as_they_are(tmp_path):
    for path in (rows.ALU_FILE, rows.INTRINSICS_FILE):
        shutil.copy(path, tmp_path)
    op_tables.merge_trees([], tmp_path)
    assert tables(tmp_path) == tables(rows.ALU_FILE.parent)
