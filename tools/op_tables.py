"""Merge Mesa source trees into `alu.tsv` and `intrinsics.tsv`, the tables of `irval.ir.ops`.

    python tools/op_tables.py ~/mesa-25.0 ~/mesa-26.1

The tables cover more versions of Mesa than anyone has at hand, so a merge only adds: names, signatures, the versions in
which a signature was seen, and facts whose cell is empty. Where a tree contradicts a table, the script says so.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from irval.errors import InputError
from irval.files import write_atomically
from irval.ir.ops import rows
from irval.ir.ops.records import AluOp, IntrinsicOp, Operand, Version
from irval.ir.ops.rows import EMPTY, Cells, decode_version
from irval.mesa.source_tree import read_definitions


class TableFile:
    """One of the tables, as cells of text, so that what a merge does not touch is written back as it was."""

    def __init__(self, path: Path, signature_columns: Sequence[str], fact_columns: Sequence[str]) -> None:
        self.path = path
        self.signature_columns = signature_columns
        self.fact_columns = fact_columns
        self.comments = [line for line in path.read_text("utf-8").splitlines() if line.startswith("#")]
        self.signatures: dict[str, list[Cells]] = {}
        self.facts: dict[str, Cells] = {}
        for name, texts in rows.read_rows(path).items():
            split = [rows.split_row(text, [*signature_columns, *fact_columns]) for text in texts]
            self.signatures[name] = [{column: row[column] for column in signature_columns} for row in split]
            self.facts[name] = {column: split[0][column] for column in fact_columns}

    def merge(self, name: str, signature: Cells, facts: Cells, version: Version) -> list[str]:
        """Record what one version of Mesa says of a name, and return the contradictions."""
        return [*self._merge_signature(name, signature, version), *self._merge_facts(name, facts)]

    def _merge_signature(self, name: str, signature: Cells, version: Version) -> list[str]:
        known = self.signatures.setdefault(name, [])
        same = [row for row in known if signature.items() <= row.items()]
        if any(_covers(row, version) for row in same):
            return []
        contradictions = [
            f"{name} has another signature than its row for {row['since']} to {row['until']}; both are kept"
            for row in known
            if _covers(row, version)
        ]
        text = _version_text(version)
        if same:
            same[0]["since"] = min(same[0]["since"], text, key=decode_version)
            same[0]["until"] = max(same[0]["until"], text, key=decode_version)
        else:
            known.append({**signature, "since": text, "until": text})
        known.sort(key=lambda row: decode_version(row["until"]), reverse=True)
        return contradictions

    def _merge_facts(self, name: str, facts: Cells) -> list[str]:
        known = self.facts.setdefault(name, dict.fromkeys(self.fact_columns, EMPTY))
        if known.get("respelling", EMPTY) != EMPTY:  # It has the facts of its current name.
            return []
        contradictions = []
        for column, value in facts.items():
            if known[column] == EMPTY:
                known[column] = value
            elif known[column] != value:
                contradictions.append(f"{name} has {column} `{value}`; the table's `{known[column]}` is kept")
        return contradictions

    def write(self) -> None:
        lines = list(self.comments)
        for name in sorted(self.signatures):
            facts = [self.facts[name][column] for column in self.fact_columns]
            while facts and facts[-1] == EMPTY:
                facts.pop()
            for position, row in enumerate(self.signatures[name]):
                cells = [name, *(row[column] for column in self.signature_columns)]
                lines.append("\t".join(cells + facts if position == 0 else cells))
        write_atomically(self.path, "".join(f"{line}\n" for line in lines).encode())


def _covers(row: Cells, version: Version) -> bool:
    return decode_version(row["since"]) <= version <= decode_version(row["until"])


def _version_text(version: Version) -> str:
    return ".".join(map(str, version))


def _cell(items: Iterable[object]) -> str:
    return " ".join(str(item) for item in items if item is not None) or EMPTY


def _operand_text(operand: Operand) -> str:
    width = f"x{operand.components}" if operand.components else ""
    return f"{operand.base}{operand.bit_size or ''}{width}"


def _alu_cells(record: AluOp) -> tuple[Cells, Cells]:
    """Its signature and its facts."""
    signature = {
        "result": _operand_text(record.signature.out),
        "sources": _cell(map(_operand_text, record.signature.inputs)),
    }
    facts = {"commutative": "commutative" if record.commutative else EMPTY}
    if record.fp_math is not None:
        facts["fp_math"] = " ".join(record.fp_math) or rows.NO_CONTROLS
    return signature, facts


def _intrinsic_cells(record: IntrinsicOp) -> tuple[Cells, Cells]:
    """Its signature and its facts."""
    (defined,) = record.signatures
    signature = {
        "sources": _cell(defined.srcs),
        "result": _cell([defined.dest]),
        "bit_sizes": _cell(defined.bit_sizes),
        "bit_size_src": _cell([defined.bit_size_src]),
        "indices": _cell(defined.indices),
    }
    return signature, {"freedom": record.freedom.name.lower()}


def tree_version(tree: Path) -> Version:
    """The release that a tree belongs to: 26.1 for `26.1.6` or `26.1.0-devel`."""
    path = tree / "VERSION"
    found = re.match(r"\d+\.\d+", path.read_text("utf-8", "replace")) if path.is_file() else None
    if found is None:
        raise InputError(f"{path}: no version of Mesa here; give the top folder of a Mesa tree")
    return decode_version(found[0])


def merge_trees(trees: Iterable[Path], folder: Path) -> list[str]:
    """Rewrite the tables in `folder`, and return the contradictions. Nothing is written unless every tree loads."""
    alu = TableFile(folder / rows.ALU_FILE.name, rows.ALU_SIGNATURE_COLUMNS, rows.ALU_FACT_COLUMNS)
    intrinsics = TableFile(
        folder / rows.INTRINSICS_FILE.name, rows.INTRINSIC_SIGNATURE_COLUMNS, rows.INTRINSIC_FACT_COLUMNS
    )
    contradictions = []
    for tree in sorted(trees, key=tree_version):
        version, defined = tree_version(tree), read_definitions(tree)
        found = []
        for opcode in defined.alu:
            found += alu.merge(opcode.name, *_alu_cells(opcode), version)
        for intrinsic in defined.intrinsics:
            found += intrinsics.merge(intrinsic.name, *_intrinsic_cells(intrinsic), version)
        contradictions += [f"in Mesa {_version_text(version)}, {problem}" for problem in found]
    alu.write()
    intrinsics.write()
    return contradictions


_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("trees", nargs=-1, required=True, type=_FOLDER)
@click.option("--tables", type=_FOLDER, default=rows.ALU_FILE.parent, help="The folder that holds the two tables.")
def main(trees: tuple[Path, ...], tables: Path) -> None:
    """Merge the opcodes and intrinsics of Mesa source TREES into irval's tables. This runs two scripts of each tree."""
    try:
        contradictions = merge_trees(trees, tables)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    for contradiction in contradictions:
        click.echo(contradiction, err=True)


if __name__ == "__main__":
    main()
