"""The commands that build a shader in Mesa. A broken shader is built as it stands, as far as C can hold it."""

from __future__ import annotations

from irval.ir.nodes import Instr
from irval.mesa import spellings
from irval.mesa.declarations import Undeclared
from irval.mesa.encode_body import BodyEncoder
from irval.mesa.encode_declarations import Declarer
from irval.mesa.errors import Refused
from irval.mesa.header import TEXT_KEYS, header_fields
from irval.mesa.request import Request
from irval.mesa.shim import Shim
from irval.mesa.unprinted.reading import Reading


class Encoder:
    """Raises `Refused` for what this Mesa cannot hold."""

    def __init__(self, shim: Shim, reading: Reading) -> None:
        self.shim, self.reading = shim, reading
        self.request = Request(shim.declared)
        self.instrs: dict[int, Instr] = {}
        """Each instruction of the shader, by the number of its object."""
        self.declarer = Declarer(self.request, reading)
        try:
            self.stage = shim.declared.value(spellings.stage(reading.shader.stage or "compute"))
            self._header()
            self._declarations_and_bodies()
        except Undeclared as error:
            raise Refused(f"Mesa {self.shim.build.release} has {error}", self.request.line) from None
        except Refused as refusal:
            raise Refused(refusal.message, refusal.line or self.request.line) from None

    def _header(self) -> None:
        request, info = self.request, self.reading.shader.info
        request.set("nir_shader", header_fields(self.reading, request.declared))
        for key in TEXT_KEYS:
            if key in info:
                request.set_text("nir_shader", f"info.{key}", str(info[key]))
        if data := self.reading.constant_data():
            request.set_text("nir_shader", "constant_data", data)

    def _declarations_and_bodies(self) -> None:
        shader, request = self.reading.shader, self.request
        for function in shader.functions:
            self.request.line = function.line
            self.declarer.function(function)
        impls = {function: request.make("impl", self.declarer.functions[function]) for function in shader.impls}
        for variable in [*shader.variables, *self.reading.unlisted_variables]:
            self.request.line = variable.line
            self.declarer.variable(variable)
        for function, impl in impls.items():
            for variable in function.variables:
                self.request.line = variable.line
                self.declarer.variable(variable, impl)
        for variable in self.declarer.variables:
            self.request.line = variable.line
            self.declarer.initialize(variable)
        for function, impl in impls.items():
            self.instrs |= BodyEncoder(self.shim, self.declarer, function).encode(impl)
