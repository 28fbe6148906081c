"""The cache of the parser's tables."""

import os

import pytest

from irval.read.grammar import cache_files, tables

GRAMMAR = 'start: "a" [NAME]\nNAME: /[b-z]+/'


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The cache's file, altered so that a parser which comes from it names its tree `planted`."""
    monkeypatch.setattr(cache_files.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    tables.load_parser(GRAMMAR)
    (path,) = (tmp_path / "irval").iterdir()
    path.write_text(path.read_text().replace('"alias": null', '"alias": "planted"'))
    return path


def root():
    return tables.load_parser(GRAMMAR).parse("ab").data


def test_a_private_file_is_used(cached):
    assert cached.stat().st_mode & 0o077 == 0
    assert root() == "planted"


@pytest.mark.parametrize("mode", [0o620, 0o602])
def test_a_file_that_others_can_write_is_replaced(cached, mode):
    cached.chmod(mode)
    assert root() == "start"
    assert "planted" not in cached.read_text()


def test_another_users_file_is_not_read(cached, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: cached.stat().st_uid + 1)
    assert root() == "start"


def test_a_link_is_not_followed(cached):
    target = cached.rename(cached.with_name("other"))
    cached.symlink_to(target)
    assert root() == "start"
    assert "planted" in target.read_text()


def test_a_pipe_does_not_hang(cached):
    cached.unlink()
    os.mkfifo(cached)
    assert root() == "start"


@pytest.mark.parametrize("text", ["", "{}", "[1]", '"text"', '{"data": 1, "memo": {"0": 1}}'])
def test_a_damaged_file(cached, text):
    cached.write_text(text)
    assert root() == "start"
