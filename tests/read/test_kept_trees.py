"""The trees that `irval check` keeps between runs spare it lark, and never change its report."""

import json
import os

import pytest

import irval
from irval.read.grammar import cache_files, kept_trees, line_parser
from irval.read.grammar.kept_trees import KEPT
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.read.steps import step_cache
from tests.read.samples import SAMPLES

TEXT = "impl main {\n32 %0 = load_const (0x1)\n32 %1 = iadd %0, %0\n}"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_files.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    yield cache_files.cache_file(cache_files.grammar(), "trees")
    step_cache.forget()


@pytest.fixture
def parsed(monkeypatch):
    """The lines that reach lark."""
    lines, parse_line = [], line_parser.parse_line
    monkeypatch.setattr(line_parser, "parse_line", lambda line: lines.append(line) or parse_line(line))
    return lines


def run(text):
    step_cache.forget()
    with KEPT.in_use():
        return [irval.to_text(parse_source(source)) for source in scan_text(text)]


@pytest.mark.parametrize("name", SAMPLES)
def test_kept_trees_build_the_same_shader(cache, name):
    first = run(SAMPLES[name])
    assert cache.stat().st_mode & 0o077 == 0
    assert run(SAMPLES[name]) == first


def test_a_line_of_a_kept_shape_is_not_parsed(cache, parsed):
    run(TEXT)
    parsed.clear()
    (printed,) = run(TEXT.replace("%0", "%123").replace("0x1", "0xabc").replace("iadd", "imul"))
    assert parsed == ["32 %1 = imul %123, %123"]
    assert "%123 = load_const (0x00000abc" in printed


def test_a_damaged_entry_is_passed_over(cache):
    first = run(TEXT)
    entries = json.loads(cache.read_text())
    cache.write_text(json.dumps({shape: entry.replace('"iadd"', '"isub"') for shape, entry in entries.items()}))
    assert run(TEXT) == first


@pytest.mark.parametrize("text", ["", "[1]", '"text"', "3", '{"}": []}'])
def test_a_damaged_file(cache, text):
    first = run(TEXT)
    cache.write_text(text)
    assert run(TEXT) == first


def test_a_file_that_others_can_write_is_not_read(cache, parsed):
    run(TEXT)
    first = parsed.copy()
    os.chmod(cache, 0o620)
    run(TEXT)
    assert parsed == first * 2


def test_the_file_keeps_only_the_latest_shapes(cache, monkeypatch):
    monkeypatch.setattr(kept_trees, "_MOST_KEPT", 4)
    run(TEXT)
    run(TEXT.replace("iadd", "imul"))
    assert "imul" in cache.read_text()
    assert "iadd" not in cache.read_text()
