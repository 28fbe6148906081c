"""Joining the data, the script and the styles into one file."""

from __future__ import annotations

import gzip
import json
import re
from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template

from irval.view.packing import Json

_ASSETS = Path(__file__).with_name("assets")
_ENTRY = _ASSETS / "main.js"
_IMPORT = re.compile(r'^import \{[^}]*\} from "[^"]+";\n', re.MULTILINE)
_COMPRESSION = 6  # Higher levels take several times as long, and gain little.


def page(data: Json) -> bytes:
    """The data goes in as base64, in which no text of the log can end an element."""
    script, styles = _script(), "".join(path.read_text("utf-8") for path in sorted(_ASSETS.glob("*.css")))
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), _COMPRESSION, mtime=0)
    policy = f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(styles)}; img-src data:"
    template = Template((_ASSETS / "page.html").read_text("utf-8"))
    fields = {"title": escape(data["name"]), "policy": policy, "script": script, "styles": styles}
    return template.substitute(fields, data=b64encode(packed).decode()).encode()


def _script() -> str:
    """The modules as one, in which they need no imports. Only the entry does anything on loading, so it comes last."""
    modules = sorted(_ASSETS.glob("*.js"), key=lambda path: (path == _ENTRY, path))
    return "".join(_IMPORT.sub("", path.read_text("utf-8")) for path in modules)


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
