"""Real dumps with one slip each go through every command. None may end in a traceback or in an internal error.

For a wider search: python -m tests.cli.test_damaged_dumps FIRST_SEED END_SEED [LOG...]
"""

import json
import random
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import irval
from irval.cli import main

LOGS = sorted(Path(__file__).parents[1].glob("dumps/*/*.log"))
WORD = re.compile(r"%\d+|ssa_\d+|@?[A-Za-z_]\w*|\d+")
OPERAND = re.compile(r",? ?(%|ssa_)\d+(\.\w+)?( \([^()]*\))?")
INDEX = re.compile(r",? ?\w+=[\w|-]+")
NUMBERS = ["0", "1", "2", "3", "5", "8", "16", "17", "64", "65536", "4294967295"]
COMMANDS = [
    "fmt k.nir",
    "diff k.nir k.nir",
    "blame k.nir",
    "opt k.nir -p optimize",
    "reduce k.nir --test true --max-tests 2",
    "compile k.nir --stats",
    "run k.nir --launch launch.json --max-steps 20000 --engine ir",
    "run k.nir --launch launch.json --max-steps 20000 --engine gen",
    "debug k.nir --launch launch.json --batch -ex start -ex next",
]


@cache
def dumps():
    """Compute shaders reach the most commands, so they are listed three times."""
    shaders = [shader for log in LOGS for shader in irval.parse_log(log)]
    compute = [shader for shader in shaders if shader.stage == "compute"]
    return [list(shader.source.lines) for shader in shaders + compute + compute]


def replace_one(rng, pattern, line, replacement):
    places = list(pattern.finditer(line))
    if not places:
        return line
    place = rng.choice(places)
    return line[: place.start()] + replacement(place[0]) + line[place.end() :]


def damaged(seed):
    rng = random.Random(seed)
    lines = list(rng.choice(dumps()))
    words = WORD.findall("\n".join(lines))

    def similar_word(word):
        if word.isdigit():
            return rng.choice(NUMBERS)
        return rng.choice([other for other in words if bool(OPERAND.match(other)) == bool(OPERAND.match(word))])

    slips = [
        lambda line: "",
        lambda line: f"{line}\n{line}",
        lambda line: f"{rng.choice(lines)}\n{line}",
        lambda line: line.partition(" = ")[2] or line,
        lambda line: replace_one(rng, WORD, line, similar_word),
        lambda line: replace_one(rng, WORD, line, similar_word),
        lambda line: replace_one(rng, WORD, line, lambda word: word + "x"),
        lambda line: replace_one(rng, re.compile(r"\d+"), line, similar_word),
        lambda line: replace_one(rng, OPERAND, line, lambda operand: ""),
        lambda line: replace_one(rng, OPERAND, line, lambda operand: f"{operand}, {operand.strip(', ')}"),
        lambda line: replace_one(rng, INDEX, line, lambda index: ""),
    ]
    while True:
        position = rng.randrange(len(lines))
        changed = rng.choice(slips)(lines[position])
        if changed != lines[position]:
            return "\n".join([*lines[:position], changed, *lines[position + 1 :], ""])


def write_launch(folder, text):
    if "image" in text:
        np.save(folder / "picture.npy", np.zeros((4, 4, 4), np.uint8))
        bound = {"image": {"0": {"file": "picture.npy", "format": "rgba8"}}}
    else:
        for name in "ab":
            np.save(folder / f"{name}.npy", np.arange(16, dtype=np.uint32))
        bound = {"ssbo": {"0": "a.npy", "1": "b.npy"}}
    (folder / "launch.json").write_text(json.dumps({"groups": [1, 1, 1], **bound}))


def crashes(seed, folder):
    """Each command that ends badly on this seed's dump, with what it printed."""
    text = damaged(seed)
    (folder / "k.nir").write_text(text)
    write_launch(folder, text)

    def run(command):
        words = [str(folder / word) if word in ("k.nir", "launch.json") else word for word in command.split()]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    results = {"check": run("check k.nir")}
    # Most damage makes a shader invalid, and the commands that need a valid one all refuse that in the same way.
    commands = COMMANDS if results["check"].exit_code == 0 else COMMANDS[:5]
    results |= {command: run(command) for command in commands}
    return {command: result.output for command, result in results.items() if result.exit_code not in (0, 1, 2)}


@pytest.mark.parametrize("first_seed", [0, 14, 28])
def test_no_command_crashes(first_seed, tmp_path):
    for seed in range(first_seed, first_seed + 14):
        assert crashes(seed, tmp_path) == {}, damaged(seed)


if __name__ == "__main__":
    LOGS = sys.argv[3:] or LOGS
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(int(sys.argv[1]), int(sys.argv[2])):
            for command, output in crashes(seed, Path(scratch)).items():
                print(f"seed {seed}: irval {command}\n{output}", flush=True)
