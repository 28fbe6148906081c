"""`irval view`, and the data in its page."""

import base64
import gzip
import json
import re
from itertools import accumulate

import pytest

from tests.triage.logs import BAD, dump, irval, irval_process, long_log


@pytest.fixture
def log(tmp_path):
    return tmp_path / "a.log"


def view(log, text, *flags):
    """The exit status, and the page's data."""
    log.write_bytes(text.encode() if isinstance(text, str) else text)
    page = log.with_suffix(".html")
    return irval("view", log, "-o", page, *flags).exit_code, data_of(page.read_text("utf-8"))


def data_of(page):
    packed = re.search(r'id="data"[^>]*>([^<]*)', page)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_the_findings_and_the_status_are_those_of_blame(log):
    status, data = view(log, dump() + dump(stage="VERTEX") + dump(BAD, "nir_opt_b") + dump(label="nir_opt_c"))
    blame = irval("blame", log)
    assert status == blame.exit_code == 1
    assert [finding["kind"] for finding in data["findings"]] == ["guilty", "recovery"]
    assert all(f"{log}:{finding['line']}: {finding['text']}\n" in blame.stdout for finding in data["findings"])
    assert [shader["dumps"] for shader in data["shaders"]] == [[0, 2, 3], [1]]


def test_shaders_that_differ_only_in_their_hash_share_a_diff_without_it(log):
    headers = [[f"source_blake3: {{0x0000000{n}}}"] for n in (1, 2)]
    _, data = view(log, "".join(dump(header=header) + dump(header=header, constant=2) for header in headers))
    assert [each["diff"] for each in data["dumps"]] == [None, 0, None, 0]
    forms, line_forms = data["lines"]["forms"], data["lines"]["lineForms"]
    assert not any("source_blake3" in forms[line_forms[line]][0] for line in accumulate(data["diffs"][0]["lines"]))


def test_the_page_does_not_name_the_logs_folder(log):
    store = "@store_shared (%0, %0) (base=0, wrmask=x, align_mul=4, align_offset=0)"
    sound, faulty = (dump(store, header=["workgroup_size: 1, 1, 1", "shared_size: 4"], constant=n) for n in (0, 64))
    _, data = view(log, sound + faulty, "--run")
    assert "a.log:" in data["dumps"][1]["run"]["text"]
    assert log.parent.name not in json.dumps(data)
    status, data = view(log, gzip.compress(long_log(8).encode())[:-10], "--ignore", "ssa-undefined")
    assert status == 2
    assert data["error"].startswith("a.log: cannot read")
    assert log.parent.name not in json.dumps(data) + log.with_suffix(".html").read_text("utf-8")


def test_no_file_is_damaged(log):
    log.write_text(dump())
    assert irval("view", log, "-o", log).exit_code == 2
    assert log.read_text() == dump()
    empty = log.with_name("empty.log")
    empty.touch()
    assert irval("view", empty, "-o", log).exit_code == 2
    assert log.read_text() == dump()


def test_it_works_in_a_pipe():
    done = irval_process("view", "-", "-o", "-", input=dump(), encoding="utf-8")
    assert done.returncode == 0
    assert done.stdout.endswith("</html>\n")
    assert data_of(done.stdout)["name"] == "standard input"


@pytest.mark.slow
def test_workers_write_the_same_page(log):
    log.write_text(long_log(200))
    alone, shared = (irval_process("view", log, "-j", jobs, "-o", "-", encoding="utf-8").stdout for jobs in (1, 2))
    assert len(data_of(alone)["dumps"]) == 200
    assert alone == shared
