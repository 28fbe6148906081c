"""What reaches ocloc, what the user hears of it, and when a build is reused."""

import subprocess

import numpy as np
import pytest

from irval.device import load_kernel, make_launch, run
from irval.ocloc import cache
from irval.ocloc.compiler import BuildError
from irval.ocloc.sources import read_sources

SOURCE = '#include "x.h"\n#warning mind \x1b[2J this\nkernel void k(global int *x) { x[0] = N; }\n'


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "irval" / "ocloc"


def result(path, **options):
    launch = make_launch(groups=(1, 1, 1), local=(1, 1, 1), args=[np.zeros(1, np.int32)])
    return run(load_kernel(path, **options), launch)["args0"][0]


def test_a_build_is_reused_with_its_warnings_until_a_header_changes(program, tmp_path, monkeypatch, caplog):
    program("ocloc")
    folder = tmp_path / 'a" -DN=1 "b'
    folder.mkdir()
    path = folder / 'c" -Dx=2 \n"d.cl'
    path.write_text(SOURCE)
    (folder / "x.h").write_text("#define N 3")
    assert result(path, debug=True) == 3
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "run")
        assert result(path, debug=True) == 3
    first, second = caplog.messages
    assert first == second
    assert 'c" -Dx=2 \\n"d.cl:2:2: warning: mind' in first
    assert "\x1b" not in first
    (folder / "x.h").write_text("#define N 4")
    assert result(path, debug=True) == 4


@pytest.mark.parametrize(
    ("text", "included", "complete"),
    [
        ('#include "sub/a.h"', ["sub/a.h", "sub/b.h", "b.h", "c.h"], True),
        ("# /* why */ incl\\\nude <c.h>\n#include <absent.h>", ["c.h"], True),
        ('#if __has_include("c.h")\n#endif', ["c.h"], True),
        ('#define NAME "c.h"\n#include NAME', ["c.h"], False),
        ("constant char built[] = __TIME__;", [], False),
    ],
)
def test_included_files_are_found(tmp_path, text, included, complete):
    (tmp_path / "sub").mkdir()
    files = {"k.cl": text, "sub/a.h": '#include "b.h"', "sub/b.h": '#include "../c.h"', "b.h": "", "c.h": ""}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    sources = read_sources(tmp_path / "k.cl")
    assert set(sources.texts) == {tmp_path / name for name in ["k.cl", *included]}
    assert sources.complete == complete


def test_an_entry_is_not_used_if_it_is_damaged_or_others_could_have_written_it(cache_folder):
    cache.store("key", {"product": b"0123456789"})
    assert cache.load("key") == {"product": b"0123456789"}
    cache_folder.chmod(0o777)
    assert cache.load("key") is None
    cache_folder.chmod(0o700)
    entry = cache_folder / "key"
    entry.write_bytes(entry.read_bytes().replace(b"345", b"543"))
    assert cache.load("key") is None


def test_the_key_changes_with_ocloc_and_its_settings(tmp_path, monkeypatch):
    ocloc = tmp_path / "ocloc"
    ocloc.write_text("one")
    keys = [cache.key_of(str(ocloc), b"text")]
    assert cache.key_of(str(ocloc), b"text") == keys[0]
    ocloc.write_text("another")
    keys.append(cache.key_of(str(ocloc), b"text"))
    monkeypatch.setenv("IGC_DisableSendS", "1")
    keys.append(cache.key_of(str(ocloc), b"text"))
    assert len(set(keys)) == 3


def test_a_mistake_in_a_macro_is_not_placed_in_the_source(program, tmp_path):
    program("ocloc")
    (tmp_path / "k.cl").write_text("kernel void k(global int *x) { x[0] = N; }")
    with pytest.raises(BuildError, match=r"(?s)k\.cl:1:39: error.*<-D options>:2:11: note"):
        load_kernel(tmp_path / "k.cl", options="-DM -DN=@")
