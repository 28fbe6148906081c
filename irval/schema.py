"""Checking JSON or YAML against a shape, which is written as attrs classes.

cattrs walks the document. This module makes it strict (`"3"` and `true` are not whole numbers), and turns the first
thing that is wrong into a `SchemaError` with the path of its key.

A field may be a `bool`, `int`, `str`, `Literal` of strings, `Annotated[int, Range(...)]`, another attrs class, `Any`,
a `list[T]`, `tuple[T, ...]` or `dict[K, T]` of those, or `T | None`. `Schema.define` adds other types.
"""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import attrs
import cattrs
from attrs import frozen
from cattrs.cols import list_structure_factory
from cattrs.gen import make_dict_structure_fn, make_mapping_structure_fn, override

from irval.errors import InputError

T = TypeVar("T")
_Hook: TypeAlias = Callable[[Any, Any], Any]
"""What cattrs calls with a value and the type that is wanted."""

_SCALAR_NAMES = {bool: "true or false", int: "a whole number", str: "a string"}
_DECIMAL = re.compile(r"[0-9]{1,10}")


class SchemaError(InputError):
    """A document does not have its shape. `path` leads to the key at fault, such as `args[0].format`."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}" if self.path else self.problem


class WrongValue(SchemaError):
    """`found` stands where the shape has what `wanted` describes, such as "a whole number"."""

    def __init__(self, wanted: str, found: object, path: str = "") -> None:
        super().__init__(f"expected {wanted}, got {'null' if found is None else reprlib.repr(found)}", path)
        self.wanted = wanted
        self.found = found


class MissingKey(SchemaError):
    """An object lacks `key`, which has no default. `path` ends with that key."""

    def __init__(self, key: str, wanted: str) -> None:
        super().__init__(f"is missing; expected {wanted}", key)
        self.key = key
        self.wanted = wanted


@frozen
class Range:
    """The bounds of a whole number, both included: `Annotated[int, Range(1, 64)]`."""

    least: int
    most: int | None = None

    def __contains__(self, number: int) -> bool:
        return self.least <= number and (self.most is None or number <= self.most)

    def __str__(self) -> str:
        end = "up" if self.most is None else f"to {self.most:,}"
        return f"a whole number from {self.least:,} {end}"


class _ObjectWithRepeat(dict[str, Any]):
    """A JSON object that has a key twice. It is refused once its path is known."""

    repeated_key: str


def parse_json(text: str | bytes) -> object:
    """As `json.loads`, except that a `Schema` will refuse an object that has a key twice."""
    return json.loads(text, object_pairs_hook=_json_object)


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    if not repeated:
        return dict(pairs)
    members = _ObjectWithRepeat(pairs)
    members.repeated_key = repeated[0]
    return members


def camel_case(name: str) -> str:
    """`lines_start_at1` as `linesStartAt1`."""
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


class Schema:
    """The conventions of one kind of document. Make it once, since it keeps the code that it builds for each class.

    A key whose value is null counts as left out. The options are:

    - `key_of` gives the document's key for the name of a field.
    - `refuse_unknown_keys` makes an error of a key that no field has. Otherwise such a key is ignored.
    - `text_scalars` is for YAML whose scalars were all left as text: `"3"`, `"true"`, and `""` for an empty list.
    - `empty_list_is_object` is for JSON from Lua, whose one empty table may be written as `[]`.
    """

    def __init__(
        self,
        *,
        key_of: Callable[[str], str] = str,
        refuse_unknown_keys: bool = False,
        text_scalars: bool = False,
        empty_list_is_object: bool = False,
    ) -> None:
        self._key_of = key_of
        self._refuse_unknown_keys = refuse_unknown_keys
        self._text_scalars = text_scalars
        self._empty_list_is_object = empty_list_is_object
        self._converter = converter = cattrs.Converter()
        for scalar in _SCALAR_NAMES:
            converter.register_structure_hook(scalar, self._scalar)
        converter.register_structure_hook_func(_is_a(Literal), _choice)
        converter.register_structure_hook_func(_is_a(Annotated), self._number_in_range)
        converter.register_structure_hook_factory(_is_a(list, tuple), self._list_hook)
        converter.register_structure_hook_factory(_is_a(dict), self._map_hook)
        converter.register_structure_hook_factory(attrs.has, self._record_hook)

    def define(self, shape: Any, convert: Callable[[Any], object]) -> None:
        """Have `convert` read each value of the type `shape`. It raises `WrongValue` for one that it cannot take."""
        self._converter.register_structure_hook_func(lambda other: other == shape, lambda value, _: convert(value))

    def read(self, shape: type[T], document: object, path: str = "") -> T:
        """`document` as a `shape`, or a `SchemaError`. `path` says where the document is, if it is part of another."""
        try:
            return self._converter.structure(document, shape)
        except (SchemaError, cattrs.BaseValidationError) as errors:
            raise self._first_error(errors, path) from None

    def _first_error(self, error: Exception, path: str) -> Exception:
        """cattrs nests errors as the document nests, and notes the key or index on each."""
        while isinstance(error, cattrs.BaseValidationError):
            container, error = error.cl, error.exceptions[0]
            # The notes are used up here, since this may be a `read` inside a hook of another.
            for note in vars(error).pop("__notes__", ()):
                if isinstance(note, cattrs.AttributeValidationNote):
                    path = _joined(path, self._key_of(note.name))
                elif isinstance(note, cattrs.IterableValidationNote):
                    is_list = get_origin(container) in (list, tuple)
                    path = _joined(path, f"[{note.index}]" if is_list else str(note.index))
        if isinstance(error, SchemaError):  # Anything else is a bug in a hook, and is raised as it is.
            error.path = _joined(path, error.path)
        return error

    def _scalar(self, value: object, shape: type) -> object:
        if type(value) is shape:
            return value
        if self._text_scalars and isinstance(value, str):
            if shape is int and _DECIMAL.fullmatch(value):
                return int(value)
            if shape is bool and value in ("true", "false"):
                return value == "true"
        raise WrongValue(_describe(shape), value)

    def _number_in_range(self, value: object, shape: Any) -> int:
        number_type, bounds = get_args(shape)
        try:
            number: int = self._converter.structure(value, number_type)
        except WrongValue:
            raise WrongValue(str(bounds), value) from None
        if number not in bounds:
            raise WrongValue(str(bounds), value)
        return number

    def _members(self, value: object) -> Mapping[Any, Any]:
        if isinstance(value, _ObjectWithRepeat):
            raise SchemaError("is given twice", value.repeated_key)
        if self._empty_list_is_object and value == []:
            return {}
        if not isinstance(value, Mapping):
            raise WrongValue("an object", value)
        return value

    def _list_hook(self, shape: Any) -> _Hook:
        as_list = list_structure_factory(shape, self._converter)
        container = get_origin(shape)

        def read(value: object, _: Any) -> object:
            if self._text_scalars and value == "":
                return container()
            if not isinstance(value, list | tuple):
                raise WrongValue("a list", value)
            return container(as_list(value, shape))

        return read

    def _map_hook(self, shape: Any) -> _Hook:
        as_dict = make_mapping_structure_fn(shape, self._converter, detailed_validation=True)
        return lambda value, _: as_dict(self._members(value), shape)

    def _record_hook(self, shape: Any) -> _Hook:
        fields = {self._key_of(field.name): field for field in attrs.fields(attrs.resolve_types(shape))}
        renames: dict[str, Any] = {field.name: override(rename=key) for key, field in fields.items()}
        as_record = make_dict_structure_fn(shape, self._converter, **renames)
        required = [key for key, field in fields.items() if field.default is attrs.NOTHING]

        def read(value: object, _: Any) -> object:
            members = self._members(value)
            if self._refuse_unknown_keys:
                for key in members:
                    if key not in fields:
                        raise SchemaError(f"unknown key; the keys are {', '.join(fields)}", str(key))
            members = {key: member for key, member in members.items() if member is not None}
            for key in required:
                if key not in members:
                    raise MissingKey(key, _describe(fields[key].type))
            return as_record(members, shape)

        return read


def _is_a(*origins: object) -> Callable[[Any], bool]:
    return lambda shape: get_origin(shape) in origins


def _choice(value: object, shape: Any) -> str:
    if not isinstance(value, str) or value not in get_args(shape):
        raise WrongValue(_describe(shape), value)
    return value


def _describe(shape: Any) -> str:
    """What a message calls a value of this type."""
    origin = get_origin(shape)
    if origin is Literal:
        return f"one of {', '.join(get_args(shape))}"
    if origin is Annotated:
        return str(get_args(shape)[1])
    if origin in (list, tuple):
        return "a list"
    if origin is dict or attrs.has(shape):
        return "an object"
    return _SCALAR_NAMES.get(shape, "a value")


def _joined(path: str, key: str) -> str:
    if not path or not key or key.startswith("["):
        return path + key
    return f"{path}.{key}"
