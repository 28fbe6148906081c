"""Where a client finds source. It opens the file if that has the text that was built, or else asks by a number."""

import os
import sys

from irval.backend_gen.binary.sources import UNVERIFIED
from irval.debug.dap import requests
from irval.debug.dap.protocol import Json, without_nulls
from irval.debug.results import DebugError
from irval.debug.session import Session


class Sources:
    """A number stands for one text for as long as the adapter lives, whichever kernel is under debug."""

    def __init__(self, client: requests.Initialize) -> None:
        self.client = client
        self._texts: list[tuple[str, str]] = []

    def place(self, session: Session, file: str, path: str | None, line: int) -> Json:
        """The members that say where something is."""
        if not line:
            return {}
        source: Json = {"name": os.path.basename(file), **self._where_to_read(session, file, path)}
        return {"source": source, "line": line + self.client.line_shift}

    def place_unlaunched(self, path: str | None, line: int) -> Json:
        """The same for a kernel that has only been built. Its text is not at hand, unless it is a file's."""
        source = {"name": os.path.basename(path), "path": self.client.path_for_client(path)} if path else None
        return without_nulls(source=source, line=line + self.client.line_shift) if line else {}

    def text(self, arguments: requests.SourceText) -> Json:
        if not 1 <= arguments.source_reference <= len(self._texts):
            raise DebugError(f"There is no source {arguments.source_reference}.")
        _, content = self._texts[arguments.source_reference - 1]
        return {"content": content}

    def _where_to_read(self, session: Session, file: str, path: str | None) -> Json:
        try:
            listing = session.source(f"{file}:1", 0, 0 if path else sys.maxsize)
        except DebugError:
            return {"presentationHint": "deemphasize"}
        if path:
            origin = None if listing.is_verified else UNVERIFIED
            return without_nulls(path=self.client.path_for_client(path), origin=origin)
        text = file, "".join(f"{line.text}\n" for line in listing.lines)
        if text not in self._texts:
            self._texts.append(text)
        return {"sourceReference": 1 + self._texts.index(text), "origin": "the text that was built"}
