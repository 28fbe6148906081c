import base64
import json
import signal
import struct
from pathlib import Path

import attrs
import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.backend_gen.binary import write_zebin
from irval.debug.dap import requests
from irval.debug.dap.protocol import read_messages
from irval.device import load_kernel
from irval.schema import camel_case
from tests.debug.dap.client import Client, definitions, framed, validate
from tests.debug.prompt.support import (
    BARRIER,
    COMPARE,
    IRVAL,
    NIR,
    NIR_LAUNCH,
    PATIENCE,
    ROOT,
    STORE_LO,
    WAITING,
    line_of,
    waiting_kernel,
)

THREAD = 1 + 5 + 8 * (1 + 4 * 2)  # Work item (5,1,2) of 8x4x4.


@pytest.fixture
def client():
    client = Client()
    client("initialize", adapterID="irval")
    client.event("initialized")
    yield client
    client.close()


@pytest.fixture
def stopped(client):
    client("launch", program=NIR, launch=NIR_LAUNCH, workItem=[5, 1, 2])
    break_at(client, COMPARE)
    client("configurationDone")
    stop = client.event("stopped")
    assert (stop["reason"], stop["threadId"], stop["hitBreakpointIds"]) == ("breakpoint", THREAD, [1])
    return client


def break_at(client, *lines, path=NIR, **more):
    points = [{"line": line, **more} for line in lines]
    return client("setBreakpoints", source={"path": path}, breakpoints=points)["breakpoints"]


def begin(client, files, **more):
    client("launch", program=files[0], launch=files[1], **more)
    client("configurationDone")


def top(client, thread=THREAD):
    return client("stackTrace", threadId=thread)["stackFrames"][0]


def move(client, command, thread=THREAD, **more):
    client(command, threadId=thread, **more)
    return client.event("stopped")


def scope(client, name, thread=THREAD):
    scopes = client("scopes", frameId=top(client, thread)["id"])["scopes"]
    return next(each["variablesReference"] for each in scopes if each["name"] == name)


def variables(client, reference, **more):
    return {each["name"]: each for each in client("variables", variablesReference=reference, **more)["variables"]}


def value(client, expression, **more):
    return client("evaluate", expression=expression, **more)["result"]


def test_the_schema_check_can_fail():
    with pytest.raises(jsonschema.ValidationError):
        validate({"seq": 1, "type": "event", "event": "stopped", "body": {"reason": "step", "threadId": "1"}})


@pytest.mark.slow
def test_the_process_runs_each_configuration_that_vs_code_is_given(program):
    program("ocloc")
    folder = ROOT / "editors" / "vscode"
    (debugger,) = json.loads((folder / "extension" / "package.json").read_text())["contributes"]["debuggers"]
    configurations = (folder / "launch.json").read_text().replace("${workspaceFolder}", ".")
    for configuration in json.loads(configurations)["configurations"]:
        attributes = debugger["configurationAttributes"]["launch"]
        jsonschema.validate(configuration, attributes)
        assert configuration.keys() - attributes["properties"].keys() == {"type", "request", "name"}
        if "command" in configuration:  # It has to be built first.
            continue
        client = Client([*IRVAL, "dap"], cwd=ROOT)
        client("initialize", adapterID=debugger["type"])
        client("launch", **configuration)
        client("configurationDone")
        assert client.event("stopped")["reason"] == "entry"
        assert top(client)["source"]["path"] == str((ROOT / configuration["program"]).absolute())
        client("continue", threadId=THREAD)
        assert client.event("exited") == {"exitCode": 0}
        client.event("terminated")
        client("disconnect")
        assert client.process.wait(PATIENCE) == 0
        client.close()


def test_threads_are_the_work_items_of_the_group(stopped):
    threads = stopped("threads")["threads"]
    assert len(threads) == 64 and {"id": THREAD, "name": "work item (5,1,2)"} in threads
    frames = top(stopped), top(stopped, THREAD + 1)
    assert [value(stopped, "%10", frameId=frame["id"]) for frame in frames] == ["37", "38"]
    assert value(stopped, "%10") == "37"


def test_a_launch_of_millions_lists_one_group(client, tmp_path):
    begin(client, waiting_kernel(tmp_path, (1, 0), groups=1_000_000), stopOnEntry=True)
    client.event("stopped")
    assert [thread["id"] for thread in client("threads")["threads"]] == [1, 2, 3, 4]
    assert client("stackTrace", threadId=4_000_000) == {"stackFrames": [], "totalFrames": 0}


def test_variables_have_children_and_can_be_set(stopped):
    reference = scope(stopped, "Locals")
    found = variables(stopped, reference)
    assert (found["lo"]["value"], found["%18"]["value"], found["%16"]["value"]) == ("inf", "47.5", "false")
    assert variables(stopped, reference, format={"hex": True})["%10"]["value"] == "0x25"
    first = variables(stopped, found["%11"]["variablesReference"])["[0]"]
    assert first["value"] == value(stopped, first["evaluateName"]) == "1"
    samples = stopped("evaluate", expression="samples")
    page = variables(stopped, samples["variablesReference"], filter="indexed", start=165, count=2)
    assert samples["indexedVariables"] == 256 and list(page) == ["[165]", "[166]"] and page["[165]"]["value"] == "47.5"
    stopped("setVariable", variablesReference=samples["variablesReference"], name="[229]", value="-100")
    assert stopped("setVariable", variablesReference=reference, name="hi", value="2 * 50")["value"] == "100"
    assert len(variables(stopped, variables(stopped, scope(stopped, "Registers"))["r0"]["variablesReference"])) == 8
    assert variables(stopped, scope(stopped, "Work item"))["$local_id"]["value"] == "{1, 1, 2}"
    break_at(stopped)
    stopped("continue", threadId=THREAD)
    stopped.event("terminated")
    assert (value(stopped, "lowest[1]"), value(stopped, "highest[1]")) == ("-100", "100")
    assert "only until the kernel runs" in stopped.refusal("variables", variablesReference=reference)


def test_stepping_by_line_and_by_instruction(stopped):
    assert move(stopped, "next")["reason"] == "step"
    move(stopped, "stepIn")
    frame = top(stopped)
    assert frame["line"] == STORE_LO
    code = stopped("disassemble", memoryReference=frame["instructionPointerReference"], instructionCount=3)
    here, second, third = code["instructions"]
    assert (here["address"], here["line"]) == (frame["instructionPointerReference"], STORE_LO)
    move(stopped, "next", granularity="instruction")
    assert top(stopped)["instructionPointerReference"] == second["address"]
    stopped("setInstructionBreakpoints", breakpoints=[{"instructionReference": third["address"]}])
    assert move(stopped, "continue")["hitBreakpointIds"] == [2]
    padded = stopped("disassemble", memoryReference="0x0", instructionOffset=-2, instructionCount=3)["instructions"]
    assert [each["address"] for each in padded] == ["-1", "-1", "0x0"]
    assert "no caller" in stopped.refusal("stepOut", threadId=THREAD)


def test_function_breakpoints_frames_and_stepping_out(client, tmp_path):
    found, missing = client("setFunctionBreakpoints", breakpoints=[{"name": "twice"}, {"name": "thrice"}])[
        "breakpoints"
    ]
    assert not found["verified"]
    begin(client, waiting_kernel(tmp_path, (21, 0)), workItem=[2])
    changes = [client.event("breakpoint")["breakpoint"] for _ in range(2)]
    assert [(each["id"], each["verified"]) for each in changes] == [(found["id"], True), (missing["id"], False)]
    assert "No function named `thrice`" in changes[1]["message"]
    client.event("stopped")
    inner, outer = client("stackTrace", threadId=3)["stackFrames"]
    assert (inner["name"], outer["name"], outer["line"]) == ("twice", "main", line_of("call twice", WAITING))
    assert value(client, "%1", frameId=outer["id"]) == "21"
    move(client, "stepOut", 3)
    assert top(client, 3)["name"] == "main"


def test_breakpoints_give_their_reasons_and_keep_their_ids(stopped):
    kept, moved, beyond = break_at(stopped, COMPARE, line_of("block b5:"), 999)
    assert kept["id"] == 1 and (moved["verified"], moved["line"]) == (True, STORE_LO) and "moved" in moved["message"]
    assert not beyond["verified"] and "No code at or after line 999" in beyond["message"]
    assert "No source file named" in break_at(stopped, 3, path="/other.cl")[0]["message"]
    assert "nothing" in break_at(stopped, BARRIER, condition="nothing > 1")[0]["message"]
    (never,) = break_at(stopped, BARRIER, condition="%10 == 99")
    stopped("continue", threadId=THREAD)
    stopped.event("terminated")
    assert f"Breakpoint {never['id']} at" in stopped.console() and "was never true" in stopped.console()


def test_a_data_breakpoint(stopped):
    break_at(stopped)
    info = stopped("dataBreakpointInfo", variablesReference=scope(stopped, "Locals"), name="lo")
    (point,) = stopped("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"]}])["breakpoints"]
    stop = move(stopped, "continue")
    assert (stop["reason"], stop["hitBreakpointIds"]) == ("data breakpoint", [point["id"]])
    assert "lo changed from inf to 47.5" in stopped.console()
    assert stopped("dataBreakpointInfo", name="1 + 1")["dataId"] is None


@pytest.mark.parametrize("access", ["read", "readWrite"])
def test_a_data_breakpoint_on_reads(client, tmp_path, access):
    begin(client, waiting_kernel(tmp_path, flag=(21, 0)), stopOnEntry=True)
    thread = client.event("stopped")["threadId"]
    info = client("dataBreakpointInfo", name="flag[0]")
    assert access in info["accessTypes"]
    client("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"], "accessType": access}])
    assert move(client, "continue", thread)["reason"] == "data breakpoint"
    assert "flag[0] was accessed, and is 21." in client.console()


def test_a_variable_that_is_set_comes_back_in_the_format_that_was_asked(stopped):
    locals_ = scope(stopped, "Locals")
    assert stopped("setVariable", variablesReference=locals_, name="lo", value="2")["value"] == "2"
    answer = stopped("setVariable", variablesReference=locals_, name="lo", value="2", format={"hex": True})
    assert answer["value"] == stopped("evaluate", expression="lo", format={"hex": True})["result"] != "2"


def test_every_member_that_is_read_has_the_schemas_name():
    """A validator would pass a misspelt one, which no client would then send."""
    renamed = {"Initialize": "InitializeRequestArguments", "Step": "NextArguments", "SourceText": "SourceArguments"}
    shapes = {name: each for name, each in vars(requests).items() if isinstance(each, type) and attrs.has(each)}
    for name in shapes.keys() - {"Launch", "NoArguments", "Range", "Schema"}:
        titles = (renamed.get(name), name, f"{name}Arguments")
        declared = next(definitions()[title] for title in titles if title in definitions())
        assert {camel_case(field.name) for field in attrs.fields(shapes[name])} <= declared["properties"].keys()


def test_memory(stopped):
    reference = stopped("evaluate", expression="highest")["memoryReference"]
    data = base64.b64encode(struct.pack("<f", 2.5)).decode()
    assert stopped("writeMemory", memoryReference=reference, offset=4, data=data) == {"bytesWritten": 4}
    read = stopped("readMemory", memoryReference=reference, count=100)
    assert (struct.unpack("<2f", base64.b64decode(read["data"])), read["unreadableBytes"]) == ((0, 2.5), 92)
    own = variables(stopped, scope(stopped, "Locals"))["%10"]["memoryReference"]
    top(stopped, THREAD + 16)
    assert base64.b64decode(stopped("readMemory", memoryReference=own, count=4)["data"]) == struct.pack("<I", 37)


def test_the_console_has_the_prompts_commands(stopped):
    assert len(value(stopped, "-exec across $lane", context="repl").splitlines()) == 16
    value(stopped, "-exec workitem 6,1,2", context="repl")
    assert stopped.event("stopped")["threadId"] == THREAD + 1
    assert "Use the editor" in stopped.refusal("evaluate", expression="-exec continue", context="repl")


def test_pausing_and_setting_breakpoints_while_it_runs(client, tmp_path):
    files = waiting_kernel(tmp_path)
    begin(client, files)
    assert len(client("threads")["threads"]) == 4
    assert "Pause it first" in client.refusal("stackTrace", threadId=1)
    assert move(client, "pause", 1)["reason"] == "pause"
    client("continue", threadId=1)
    break_at(client, line_of("= ine", WAITING), path=files[0])
    assert client.event("stopped")["reason"] == "breakpoint"
    break_at(client, path=files[0])
    client("continue", threadId=1)
    client("terminate")
    client.event("terminated")
    assert not any(each["event"] == "stopped" for each in client.events)


def test_a_fault_is_an_exception(client, tmp_path):
    begin(client, waiting_kernel(tmp_path, (21,)))
    stop = client.event("stopped")
    assert stop["reason"] == "exception" and top(client, stop["threadId"])["line"] == line_of("@store_ssbo", WAITING)
    assert client("exceptionInfo", threadId=stop["threadId"])["exceptionId"] == "out-of-bounds"
    client("continue", threadId=stop["threadId"])
    assert client.event("exited") == {"exitCode": 1}


def test_a_failed_launch_says_why_and_can_be_tried_again(client):
    assert "Send `launch` first" in client.refusal("next", threadId=1)
    assert "`launch` is missing" in client.refusal("launch", program=NIR)
    assert "missing.nir" in client.refusal("launch", program="missing.nir", launch=NIR_LAUNCH)
    assert "hsw, bdw, skl" in client.refusal("launch", program=NIR, launch=NIR_LAUNCH, target="tgl")
    assert "outside the launch" in client.refusal("launch", program=NIR, launch=NIR_LAUNCH, workItem=[99])
    client("initialize", adapterID="irval", linesStartAt1=False)
    client("launch", program=NIR, launch=NIR_LAUNCH, workItem=[5, 1, 2])
    assert break_at(client, COMPARE - 1)[0]["line"] == COMPARE - 1
    client("configurationDone")
    client.event("stopped")
    assert (top(client)["line"], value(client, "%19")) == (COMPARE - 1, "inf")


DAMAGED = [
    framed(b"{not json"),
    framed(b"[1]"),
    framed(b"\xff\xfe\xfd"),
    framed(b"[" * 100_000),
    framed(b""),
    framed(b'{"type": "request", "command": "threads"}'),
    b"Content-Length: many\r\n\r\n{}",
    b"Content-Length: 99999999999\r\n\r\n{}",
    b'Content-Length: 3\r\n\r\n{"seq": 1}',
    b'Content-Length: 5000\r\n\r\n{"seq": 1}',
]


def test_a_damaged_frame_costs_only_itself(stopped):
    for damaged in DAMAGED:
        stopped.events.clear()
        stopped.write(b"noise\n" + damaged)
        assert value(stopped, "%18") == "47.5"
        assert stopped.console().count("A message was ignored") == 1


def test_frames_may_arrive_a_byte_at_a_time():
    data = framed('{"a": "é"}'.encode()) + b"Content-Type: x\r\ncontent-length:2\r\nOther: y\r\n\r\n{}"
    chunks = iter([data[at : at + 1] for at in range(len(data) + 1)])
    assert list(read_messages(chunks.__next__)) == [{"a": "é"}, {}]


def test_a_malformed_request_is_refused_by_name(stopped):
    assert "not supported" in stopped.refusal("stepBack", threadId=1)
    assert "`threadId` should be a whole number, not '1'" in stopped.refusal("stackTrace", threadId="1")
    assert not stopped.send("threads", 7)["success"]
    frame, reference = top(stopped)["id"], scope(stopped, "Locals")
    address = stopped("evaluate", expression="lowest")["memoryReference"]
    good = {
        "stackTrace": {"threadId": THREAD, "startFrame": 0, "levels": 1},
        "scopes": {"frameId": frame},
        "variables": {"variablesReference": reference, "start": 0, "count": 1, "format": {}, "filter": "named"},
        "setVariable": {"variablesReference": reference, "name": "lo", "value": "1"},
        "evaluate": {"expression": "lo", "frameId": frame, "context": "repl"},
        "readMemory": {"memoryReference": address, "offset": 0, "count": 4},
        "writeMemory": {"memoryReference": address, "offset": 0, "data": "AA=="},
        "disassemble": {"memoryReference": "0x0", "offset": 0, "instructionOffset": 0, "instructionCount": 1},
        "setBreakpoints": {"source": {"path": NIR}, "breakpoints": [{"line": 20}]},
        "setDataBreakpoints": {"breakpoints": []},
        "dataBreakpointInfo": {"variablesReference": reference, "name": "lo"},
    }
    wrong = [None, True, -1, 0, 2**70, 1.5, "", "é\0", "0x" + "f" * 16, [], [None], [{"line": -1, "dataId": ""}], {}]

    @settings(max_examples=250)
    @given(st.sampled_from([(command, key) for command in good for key in good[command]]), st.sampled_from(wrong))
    def check(target, replacement):
        command, key = target
        assert "internal error" not in stopped.send(command, {**good[command], key: replacement}).get("message", "")

    check()
    assert value(stopped, "%18") == "47.5"


def test_sigint_is_a_clean_end():
    client = Client([*IRVAL, "dap"])
    client("initialize", adapterID="irval")
    client.process.send_signal(signal.SIGINT)
    assert client.process.wait(PATIENCE) == 0
    client.close()


def test_the_text_that_was_built_is_served_when_the_file_has_changed(client, tmp_path):
    text = Path(NIR).read_text()
    (source := tmp_path / "k.nir").write_text(text)
    (tmp_path / "k.zebin").write_bytes(write_zebin(load_kernel(source, debug=True).binary))
    source.write_text(text.replace("flt", "fge"))
    begin(client, (str(tmp_path / "k.zebin"), NIR_LAUNCH), workItem=[5, 1, 2], stopOnEntry=True)
    client.event("stopped")
    shown = top(client)["source"]
    assert "path" not in shown
    content = client("source", sourceReference=shown["sourceReference"])["content"]
    assert content.splitlines()[COMPARE - 1] == text.splitlines()[COMPARE - 1]


@pytest.mark.parametrize("wanted", [False, True])
def test_paths_and_types_are_as_the_client_asks(client, tmp_path, wanted):
    (folder := tmp_path / "a b%41").mkdir()
    files = waiting_kernel(folder, flag=(1, 0))
    path = Path(files[0]).as_uri() if wanted else files[0]
    client("initialize", adapterID="irval", pathFormat="uri" if wanted else "path", supportsVariableType=wanted)
    break_at(client, line_of("%2 = ine", WAITING), path=path)
    begin(client, files)
    (frame,) = client("stackTrace", threadId=client.event("stopped")["threadId"])["stackFrames"]
    assert frame["source"]["path"] == path
    assert ("type" in client("evaluate", expression="%1", frameId=frame["id"])) == wanted
