"""A client that checks every message of the adapter against the protocol's schema."""

import json
import os
import subprocess
import threading
from functools import cache, partial
from importlib.metadata import distribution
from queue import SimpleQueue

import jsonschema

from irval.debug.dap.adapter import serve
from tests.debug.prompt.support import PATIENCE


@cache
def definitions():
    path = distribution("debugpy").locate_file(
        "debugpy/_vendored/pydevd/_pydevd_bundle/_debug_adapter/debugProtocol.json"
    )
    return json.loads(path.read_text())["definitions"]


def validate(message):
    name = message.get("command") or message.get("event") or ""
    name = "Error" if message.get("success") is False else name[0].upper() + name[1:]
    schema = {"$ref": f"#/definitions/{name}{message['type'].capitalize()}", "definitions": definitions()}
    jsonschema.Draft4Validator(schema).validate(message)


def framed(data):
    return b"Content-Length: %d\r\n\r\n%b" % (len(data), data)


class Client:
    """With a command it talks to that process; otherwise to an adapter on a thread, which is quicker to start."""

    def __init__(self, command=None, **options):
        self.events = []
        self._sent = self._received = 0
        self._messages = SimpleQueue()
        if command:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
            self._input, output = self.process.stdin, self.process.stdout
        else:
            (requests, to_adapter), (from_adapter, answers) = os.pipe(), os.pipe()
            self._input, output = os.fdopen(to_adapter, "wb"), os.fdopen(from_adapter, "rb")
            threading.Thread(target=self._serve, args=(requests, answers), daemon=True).start()
        threading.Thread(target=self._listen, args=(output,), daemon=True).start()

    def close(self):
        """The adapter must end with its input, and have sent nothing but valid messages."""
        self._input.close()
        while self._next():
            pass

    def write(self, data):
        self._input.write(data)
        self._input.flush()

    def send(self, command, arguments, checked=False):
        self._sent += 1
        request = {"seq": self._sent, "type": "request", "command": command, "arguments": arguments}
        if checked:
            validate(request)
        self.write(framed(json.dumps(request).encode()))
        while (message := self._next())["type"] == "event":
            self.events.append(message)
        assert (message["request_seq"], message["command"]) == (self._sent, command)
        return message

    def __call__(self, command, /, **arguments):
        response = self.send(command, arguments, checked=True)
        assert response["success"], response["message"]
        return response.get("body")

    def refusal(self, command, /, **arguments):
        response = self.send(command, arguments)
        assert not response["success"]
        return response["message"]

    def event(self, name):
        """The body of the first such event not yet taken."""
        while not (found := next((each for each in self.events if each["event"] == name), None)):
            self.events.append(self._next())
        self.events.remove(found)
        return found["body"]

    def console(self):
        return "".join(each["body"]["output"] for each in self.events if each["event"] == "output")

    def _next(self):
        message = self._messages.get(timeout=PATIENCE)
        assert not isinstance(message, bytes), f"not protocol: {message}"
        if message:
            self._received += 1
            assert message["seq"] == self._received
            validate(message)
        return message

    @staticmethod
    def _serve(requests, answers):
        with open(answers, "wb") as output:
            serve(partial(os.read, requests, 1 << 16), output)

    def _listen(self, output):
        with output:
            while header := output.readline():
                is_header = header.startswith(b"Content-Length: ") and output.readline() == b"\r\n"
                self._messages.put(json.loads(output.read(int(header.split()[1]))) if is_header else header)
        self._messages.put(None)
