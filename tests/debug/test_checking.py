"""A checker's report, and the kernel's own output, reach each front end."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from irval.cli import main
from irval.debug import Session
from tests.debug.dap.client import Client

SOURCE = """\
kernel void racy(global int *out) {
    int id = get_global_id(0);
    if (id == FIRST) printf("from %d\\n", id);
    if (id >= 9) out[0] = id;
    out[id + 1] = id;
}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory, program):
    program("ocloc")
    folder = tmp_path_factory.mktemp("racy")
    np.save(folder / "out.npy", np.zeros(12, np.int32))
    launch = {"groups": [1], "local": [11], "options": "-DFIRST=2", "args": [{"buffer": "out.npy"}]}
    (folder / "launch.json").write_text(json.dumps(launch))
    (folder / "racy.cl").write_text(SOURCE)
    return str(folder / "racy.cl"), str(folder / "launch.json")


def test_a_report_stops_the_guilty_work_item_and_the_run_goes_on(files):
    session = Session.open(*files, check=True)
    stop = session.run()
    assert (stop.reason, stop.report.kind, stop.frame.line, stop.output) == ("report", "data-race", 4, "from 2\n")
    assert session.evaluate("id").data == stop.work_item[0] >= 9
    assert session.next().frame.line == 5
    assert session.resume().reason == "exited"
    assert (len(session.reports), session.outputs()["out"][11]) == (1, 10)


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--check"], 1)])
def test_the_prompt_shows_output_and_reports(files, options, status):
    result = CliRunner().invoke(main, ["debug", files[0], "--launch", files[1], "--batch", "-ex", "run", *options])
    assert (result.exit_code, result.output.splitlines()[1]) == (status, "from 2")
    assert ("racy.cl:4: error[data-race]" in result.output) == bool(status)


def test_an_editor_gets_output_and_an_exception(files):
    client = Client()
    client("launch", program=files[0], launch=files[1], check=True)
    client("configurationDone")
    thread = client.event("stopped")["threadId"]
    assert client("exceptionInfo", threadId=thread)["exceptionId"] == "data-race"
    assert {"category": "stdout", "output": "from 2\n"} in [event["body"] for event in client.events]
    client("continue", threadId=thread)
    assert client.event("exited")["exitCode"] == 1
    client.close()
