"""The C++ that makes a shader's types, variables and functions."""

from __future__ import annotations

from irval.ir import Function, Type, Variable
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.gtest.cpp import Code, as_enum, boolean, braces, call, string
from irval.mesa.unprinted.initializers import Constant
from irval.mesa.unprinted.reading import Reading
from irval.mesa.unprinted.types import NO_OFFSET, Array, Builtin, FullType, Numeric, Record, Resource

_VECTOR_PREFIXES = {"float": "", "double": "d", "int": "i", "uint": "u", "bool": "b"}
_SMOOTH = "INTERP_MODE_SMOOTH"


class Declarations:
    """Writes declarations, and keeps the C++ name of each."""

    def __init__(self, code: Code, reading: Reading) -> None:
        self._code, self._reading = code, reading
        self._structs: dict[Record, str] = {}
        self.variables: dict[Variable, str] = {}
        self.functions: dict[Function, str] = {}

    def type(self, type: Type, line: int) -> str:
        """An expression. The structs in it are declared first."""
        return self._type(self._reading.type(type, line))

    def _type(self, type: FullType) -> str:
        match type:
            case Builtin(name):
                return f"glsl_{name}_type()"
            case Array(element, length, stride):
                return call("glsl_array_type", self._type(element), length, stride)
            case Resource("sampler", dim, shadow, arrayed, base):
                return call("glsl_sampler_type", dim, boolean(shadow), boolean(arrayed), base)
            case Resource(kind, dim, _, arrayed, base):
                return call(f"glsl_{kind}_type", dim, boolean(arrayed), base)
            case Numeric():
                return _numeric(type)
        assert isinstance(type, Record)
        if type not in self._structs:
            self._structs[type] = self._struct(type)
        return self._structs[type]

    def _struct(self, record: Record) -> str:
        code = self._code
        members = [call("glsl_struct_field", self._type(type), string(name)) for name, type, _ in record.members]
        fields = code.name(record.name, "fields")
        code.add(f"glsl_struct_field {fields}[] = {{", *(f"   {member}," for member in members), "};")
        offsets = {f"[{index}].offset": member.offset for index, member in enumerate(record.members)}
        code.assign(fields, {path: offset for path, offset in offsets.items() if offset != NO_OFFSET})
        made = call("glsl_struct_type", fields, len(members), string(record.name), "false")
        return code.declare("const glsl_type *", code.name(record.name, "type"), made)

    def declare_variables(self, variables: list[Variable], used: set[Variable]) -> None:
        """`used` are those that derefs name."""
        initializers = {variable: self._reading.initializer(variable) for variable in variables}
        for variable, initializer in initializers.items():
            self._variable(variable, variable in used or initializer is not None or variable in initializers.values())
            if isinstance(initializer, Constant):
                self._code.add(f"{self.variables[variable]}->constant_initializer = {_constant(initializer)};")
        for variable, target in initializers.items():
            if isinstance(target, Variable):
                self._code.add(f"{self.variables[variable]}->pointer_initializer = {self.variables[target]};")
        self._code.paragraph()

    def _variable(self, variable: Variable, needs_name: bool) -> None:
        code, fields = self._code, self._reading.variable_fields(variable)
        mode = as_enum("nir_variable_mode", fields.pop("data.mode", 0))
        name = spellings.own_name(variable.name)
        arguments = self.type(variable.type, variable.line), string(name)
        if variable.mode == "function_temp":
            made = call("nir_local_variable_create", "b->impl", *arguments)
        else:
            made = call("nir_variable_create", "b->shader", mode, *arguments)
        if self._starts_smooth(variable) and fields.setdefault("data.interpolation", "INTERP_MODE_NONE") == _SMOOTH:
            del fields["data.interpolation"]
        if not (fields or needs_name):
            code.add(f"{made};")
            return
        self.variables[variable] = code.declare("nir_variable *", code.name(name or "", "var"), made)
        code.assign(f"{self.variables[variable]}->", fields)

    def _starts_smooth(self, variable: Variable) -> bool:
        """Whether `nir_variable_create` interpolates it."""
        exempt = {"shader_in": ("vertex", "kernel"), "shader_out": ("fragment",)}
        return variable.mode in exempt and self._reading.shader.stage not in exempt[variable.mode]

    def declare_functions(self, first: Function, called: set[Function]) -> None:
        """The fixture has made a function already, which becomes `first`."""
        code, functions = self._code, self._reading.shader.functions
        named = called | {function.preamble for function in functions}
        if first is not functions[0]:
            named.add(first)
        for function in functions:
            fields = spellings.function_fields(function, self._reading.shader)
            if function is first:
                made = "b->impl->function"
                fields |= {"name": string(function.name)} if function.name != "main" else {}
            else:
                made = call("nir_function_create", "b->shader", string(function.name))
            if fields["is_entrypoint"] == (function is first):
                del fields["is_entrypoint"]
            fields |= _parameters(function)
            name = made
            if function in named or (function is not first and (fields or function.body)):
                name = code.declare("nir_function *", code.name(function.name, "func"), made)
            elif function is not first:
                code.add(f"{made};")
            self.functions[function] = name
            if function is first and function is not functions[0]:
                code.add(f"exec_node_remove(&{name}->node);")
                code.add(f"exec_list_push_tail(&b->shader->functions, &{name}->node);")
            code.assign(f"{name}->", fields)
        code.paragraph()


def _parameters(function: Function) -> spellings.Fields:
    params = function.params or []
    if any(not param.bit_size for param in params):
        advice = "write them as Mesa 25 does, such as `(32x4, 64)`"
        raise Refused(
            f"the text does not show the sizes of the parameters of `{function.name}`; {advice}", function.line
        )
    fields: spellings.Fields = {}
    if params:
        fields = {"num_params": len(params), "params": call("rzalloc_array", "b->shader", "nir_parameter", len(params))}
    for index, param in enumerate(params):
        fields[f"params[{index}].num_components"] = param.num_components
        fields[f"params[{index}].bit_size"] = param.bit_size
        if param.name == "return":
            fields[f"params[{index}].is_return"] = 1
        elif param.name:
            fields[f"params[{index}].name"] = string(param.name)
    return fields


def _numeric(type: Numeric) -> str:
    base, rows, columns = type.base, type.rows, type.columns
    if type.stride or type.alignment or type.row_major:
        layout = type.stride, boolean(type.row_major), type.alignment
        return call("glsl_simple_explicit_type", base, rows, columns, *layout)
    if columns > 1:
        return call("glsl_matrix_type", base, rows, columns)
    scalar = base.removeprefix("GLSL_TYPE_").lower()
    if scalar not in _VECTOR_PREFIXES:
        return call("glsl_vector_type", base, rows) if rows > 1 else call("glsl_scalar_type", base)
    return call(f"glsl_{_VECTOR_PREFIXES[scalar]}vec_type", rows) if rows > 1 else f"glsl_{scalar}_type()"


def _constant(constant: Constant) -> str:
    if constant.values:
        return call("vector_constant", constant.bit_size, braces(map(hex, constant.values)))
    return call("composite_constant", boolean(constant.is_null), braces(map(_constant, constant.elements)))
