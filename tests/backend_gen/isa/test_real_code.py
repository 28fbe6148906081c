"""Code from other compilers: Intel's, built here, and Mesa 25.0.7's for Haswell, kept in data/."""

import subprocess
from pathlib import Path

import pytest

from irval.backend_gen.binary import load_zebin
from irval.backend_gen.isa import Decoded, Target, check, decode, decode_all, disassemble, encode
from tests.backend_gen.isa.iga import Iga

DATA = Path(__file__).parent / "data"
MESA = [("hsw", path.name) for path in sorted(DATA.glob("*.hsw.bin"))]
INTEL = [("bdw", ""), ("skl", ""), ("skl", "-g -cl-opt-disable")]


@pytest.fixture(scope="module", params=MESA + INTEL, ids=" ".join)
def compiled(request, program, tmp_path_factory):
    target, detail = request.param
    if request.param in MESA:
        return Target(target), (DATA / detail).read_bytes()
    directory = tmp_path_factory.mktemp("ocloc")
    command = [program("ocloc"), "compile", "-q", "-file", DATA / "varied.cl", "-device", target, "--format", "zebin"]
    options = ["-options", f"-cl-std=CL2.0 {detail}", "-output", "k", "-output_no_suffix", "-out_dir", directory]
    subprocess.run(command + options, check=True, capture_output=True, cwd=directory)
    return Target(target), load_zebin(directory / "k").kernel("varied").code


def test_it_decodes_is_legal_and_encodes_again(compiled):
    target, code = compiled
    items = decode_all(code, target)
    assert len(items) > 20
    assert [item for item in items if not isinstance(item, Decoded)] == []
    program = [item.instruction for item in items]
    assert check(program, target) == []
    assert [decode(encode(each, target), 0, target).instruction for each in program] == program


def test_our_listing_assembles_to_what_intels_does(compiled, program, tmp_path):
    target, code = compiled
    iga = Iga(program("iga64"), tmp_path, target)
    listing = disassemble(code, target)
    assert iga.assemble(listing) == iga.assemble(iga.disassemble(code))
    assert ": type " not in listing
