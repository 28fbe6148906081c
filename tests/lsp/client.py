"""A small editor, which talks to `irval lsp` through its pipes and counts columns as the server chose."""

import json
import re
import subprocess
import sys
from itertools import count


class Refused(Exception):
    pass


CAPABLE = {
    "textDocument": {
        "hover": {"contentFormat": ["markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
    "workspace": {"workspaceEdit": {"documentChanges": True}},
}
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Client:
    def __init__(self, *options, name="test", abilities=CAPABLE):
        command = [sys.executable, "-m", "irval", "lsp", *options]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._numbers = count(1)
        self.uri, self.text, self.version, self.shown = "", "", 0, []
        hello = self.request("initialize", {"processId": None, "capabilities": abilities, "clientInfo": {"name": name}})
        self.capabilities = hello["capabilities"]
        self._codec, self._unit = CODECS[self.capabilities["positionEncoding"]]
        self.notify("initialized", {})

    def notify(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self):
        length = int(self.process.stdout.readline().partition(b":")[2])
        while self.process.stdout.readline().strip():
            pass
        message = json.loads(self.process.stdout.read(length))
        if message.get("method") == "window/showMessage":
            self.shown.append(message["params"]["message"])
        return message

    def request(self, method, params):
        number = next(self._numbers)
        self.notify(method, params, id=number)
        while (reply := self.receive()).get("id") != number:
            pass
        if "error" in reply:
            raise Refused(reply["error"]["message"])
        return reply["result"]

    def close(self):
        self.request("shutdown", None)
        self.notify("exit", None)
        self.process.communicate()
        return self.process.returncode

    def open(self, text, uri=None):
        """Close the file, open another with this text, and return its diagnostics."""
        if self.uri:
            self.notify("textDocument/didClose", {"textDocument": {"uri": self.uri}})
        self.uri, self.text, self.shown = uri or f"file:///{next(self._numbers)}.nir", text, []
        item = {"uri": self.uri, "languageId": "nir", "version": self.version, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})
        return self.diagnostics()

    def diagnostics(self):
        """Wait for those of the latest version."""
        while True:
            params = self.receive().get("params", {})
            if (params.get("uri"), params.get("version")) == (self.uri, self.version):
                return params["diagnostics"]

    def position(self, offset):
        lines = re.split(r"\r\n|\n|\r", self.text[:offset])
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(self._codec)) // self._unit}

    def offset(self, position):
        start = [0, *(found.end() for found in re.finditer(r"\r\n|\n|\r", self.text))][position["line"]]
        before = self.text[start:].encode(self._codec)[: self._unit * position["character"]]
        return start + len(before.decode(self._codec))

    def under(self, where):
        return self.text[self.offset(where["start"]) : self.offset(where["end"])]

    def replace(self, old, new):
        start = self.text.index(old)
        where = {"start": self.position(start), "end": self.position(start + len(old))}
        self.text, self.version = self.text.replace(old, new, 1), self.version + 1
        file = {"uri": self.uri, "version": self.version}
        self.notify("textDocument/didChange", {"textDocument": file, "contentChanges": [{"range": where, "text": new}]})

    def ask(self, method, at=None, **params):
        """`at` is some of the text, with `|` for the cursor."""
        if at is not None:
            params["position"] = self.position(self.text.index(at.replace("|", "")) + at.index("|"))
        return self.request(f"textDocument/{method}", {"textDocument": {"uri": self.uri}, **params})

    def edited(self, edits):
        text = self.text
        for edit in sorted(edits, key=lambda edit: -self.offset(edit["range"]["start"])):
            start, end = (self.offset(edit["range"][side]) for side in ("start", "end"))
            text = text[:start] + edit["newText"] + text[end:]
        return text

    def renamed(self, at, name):
        answer = self.ask("rename", at, newName=name)
        if "changes" in answer:
            return self.edited(answer["changes"][self.uri])
        [change] = answer["documentChanges"]
        assert change["textDocument"] == {"uri": self.uri, "version": self.version}
        return self.edited(change["edits"])

    def formatted(self):
        return self.edited(self.ask("formatting", options={"tabSize": 4, "insertSpaces": True}))
