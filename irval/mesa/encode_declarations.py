"""The commands that build a shader's types, variables and functions."""

from __future__ import annotations

from irval.ir.nodes import Call, Function, Initializer, Param, Variable
from irval.ir.types import Type
from irval.mesa import spellings
from irval.mesa.declarations import Undeclared
from irval.mesa.errors import Refused
from irval.mesa.request import NULL, SHADER, Request, encoded
from irval.mesa.unprinted.initializers import Constant
from irval.mesa.unprinted.reading import Reading
from irval.mesa.unprinted.types import Array, Builtin, FullType, Numeric, Record, Resource


class Declarer:
    """Each method returns the number of the object that it made."""

    def __init__(self, request: Request, reading: Reading) -> None:
        self.request, self.reading = request, reading
        self.variables: dict[Variable, int] = {}
        self.functions: dict[Function, int] = {}
        self._types: dict[FullType, int] = {}

    def type(self, type: Type, line: int) -> int:
        return self._full_type(self.reading.type(type, line))

    def variable(self, variable: Variable, impl: int = NULL) -> int:
        request = self.request
        fields = {"data.interpolation": 0} | self.reading.variable_fields(variable)
        # Mesa asserts before it makes a global variable of a function's mode. Its validator is to judge that.
        mode = "nir_var_shader_temp" if variable.mode == "function_temp" else fields["data.mode"]
        type, name = self.type(variable.type, variable.line), encoded(spellings.own_name(variable.name))
        made = self.variables[variable] = request.make("variable", impl, type, request.declared.value(mode), name)
        request.set("nir_variable", fields)
        return made

    def initialize(self, variable: Variable) -> None:
        """It may point to any other variable, so this follows their declarations."""
        initializer, made = self.reading.initializer(variable), self.variables[variable]
        if isinstance(initializer, Variable):
            field, target = "pointer_initializer", self.variables[initializer]
        elif initializer is not None:
            _require_printable(variable.initializer)
            # A variable owns its initializer, except where it holds its own name, and is then no ralloc context.
            owner = SHADER if self.request.declared.find("nir_variable", "_name_storage") else made
            field, target = "constant_initializer", self._constant(initializer, owner)
        else:
            return
        self.request.command("select", made)
        self.request.link("nir_variable", field, target)

    def function(self, function: Function) -> int:
        request, params = self.request, self._sized_params(function)
        parameters = self._parameters(params) if params else NULL
        made = self.functions[function] = request.make("function", encoded(function.name))
        request.set(
            "nir_function", spellings.function_fields(function, self.reading.shader) | {"num_params": len(params)}
        )
        request.link("nir_function", "params", parameters)
        return made

    def callee(self, function: Function) -> int:
        if function not in self.functions:
            raise Refused(f"the function `{function.name}` is not declared")
        return self.functions[function]

    def _sized_params(self, function: Function) -> list[Param]:
        """Older Mesa prints only how many there are. A call shows their sizes."""
        params = function.params or []
        if all(param.bit_size for param in params):
            return params
        for instr in (instr for impl in self.reading.shader.impls for instr in impl.instructions()):
            if isinstance(instr, Call) and instr.callee is function and len(instr.args) == len(params):
                return [Param(arg.value.bit_size, arg.value.num_components) for arg in instr.args]
        advice = f"write them in its declaration, as in `decl_function {function.name} (32, 32x4)`"
        raise Refused(f"the text lacks the sizes of `{function.name}`'s parameters; {advice}", function.line)

    def _parameters(self, params: list[Param]) -> int:
        request = self.request
        made = request.allocate("nir_parameter", len(params))
        has_names = request.declared.find("nir_parameter", "name")
        for position, param in enumerate(params):
            start = position * request.declared.named("nir_parameter").bits
            request.set("nir_parameter", {"bit_size": param.bit_size, "num_components": param.num_components}, start)
            if has_names and param.name == "return":
                request.set("nir_parameter", {"is_return": 1}, start)
            elif has_names and param.name:
                request.set_text("nir_parameter", "name", param.name, start)
        return made

    def _constant(self, constant: Constant, owner: int) -> int:
        request = self.request
        elements = [self._constant(element, owner) for element in constant.elements]
        pointer_size = request.declared.field("nir_constant", "elements").bits // 8
        array = request.make("bytes", owner, pointer_size * len(elements)) if elements else NULL
        for position, element in enumerate(elements):
            request.command("link", position * pointer_size, element)
        made = request.allocate("nir_constant", owner=owner)
        request.set("nir_constant", {f"values[{at}].u64": value for at, value in enumerate(constant.values)})
        request.set("nir_constant", {"num_elements": len(elements)})
        request.link("nir_constant", "elements", array)
        if constant.is_null and request.declared.find("nir_constant", "is_null_constant"):
            request.set("nir_constant", {"is_null_constant": 1})
        return made

    def _full_type(self, type: FullType) -> int:
        if type not in self._types:
            self._types[type] = self._new_type(type)
        return self._types[type]

    def _new_type(self, type: FullType) -> int:
        request, value = self.request, self.request.declared.value
        match type:
            case Numeric(base, rows, columns, stride, row_major, alignment):
                if alignment and "nir_dest" in request.declared.keys:
                    raise Undeclared("no way to make a type with an explicit alignment")
                return request.make("numeric", value(base), rows, columns, stride, int(row_major), alignment)
            case Resource(kind, dim, shadow, arrayed, base):
                shadows = [int(shadow)] if kind == "sampler" else []
                return request.make(kind, value(dim), int(arrayed), value(base), *shadows)
            case Builtin(name):
                return request.make(name)
            case Array(element, length, stride):
                return request.make("array", self._full_type(element), length, stride)
            case Record(name, members):
                types = [self._full_type(member.type) for member in members]
                fields = request.allocate("glsl_struct_field", len(members))
                for position, member in enumerate(members):
                    start = position * request.declared.named("glsl_struct_field").bits
                    request.link("glsl_struct_field", "type", types[position], start)
                    request.set_text("glsl_struct_field", "name", member.name, start)
                    request.set("glsl_struct_field", {"location": -1, "offset": member.offset}, start)
                return request.make("struct", fields, len(members), encoded(name))


def _require_printable(value: Initializer | None) -> None:
    if isinstance(value, tuple):
        for part in value:
            _require_printable(part)
    elif isinstance(value, float) and abs(float(f"{value:f}") - value) > 0:
        raise Refused(f"Mesa prints initializers with six decimals, so {value} would come back as {value:f}")
