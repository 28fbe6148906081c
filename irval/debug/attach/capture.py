"""Reading a command's output as it comes, for a front end that has no terminal to share."""

import codecs
import os
import threading
import tty
from collections.abc import Callable
from contextlib import suppress

_DRAIN_SECONDS = 1  # A program that the command left in the background may keep a stream open for ever.


class Capture:
    """`inlets` are for the command's standard output and error. The first is a terminal, or C would hold lines back."""

    def __init__(self, on_text: Callable[[str, str], object]) -> None:
        self._on_text = on_text
        (output, output_inlet), (errors, errors_inlet) = os.openpty(), os.pipe()
        tty.setraw(output_inlet)
        self.inlets = output_inlet, errors_inlet
        self._readers = [
            threading.Thread(target=self._read, args=(name, descriptor), name=name, daemon=True)
            for name, descriptor in (("stdout", output), ("stderr", errors))
        ]
        for reader in self._readers:
            reader.start()

    def close_inlets(self) -> None:
        for descriptor in self.inlets:
            os.close(descriptor)

    def drain(self) -> None:
        for reader in self._readers:
            reader.join(_DRAIN_SECONDS)

    def _read(self, name: str, descriptor: int) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        with suppress(OSError):  # That is how a terminal ends.
            while data := os.read(descriptor, 1 << 16):
                self._on_text(name, decoder.decode(data))
        os.close(descriptor)
