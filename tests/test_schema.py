from typing import Annotated, Any, Literal, NewType

import pytest
from attrs import Factory, frozen

from irval.schema import MissingKey, Range, Schema, SchemaError, WrongValue, camel_case, parse_json

Even = NewType("Even", int)


@frozen
class Point:
    line_number: int
    kind: Literal["read", "write"] = "write"


@frozen
class Request:
    name: str = ""
    is_on: bool = False
    count: Annotated[int, Range(0)] = 0
    width: Annotated[int, Range(1, 2000)] | None = None
    points: tuple[Point, ...] = ()
    sizes: list[int] = Factory(list)
    named: dict[str, Point] = Factory(dict)
    first: Point | None = None
    anything: Any = None


def test_a_document_becomes_its_records():
    document = {"isOn": True, "points": [{"lineNumber": 3}], "sizes": [1], "anything": [{}], "name": None, "new": 1}
    request = Schema(key_of=camel_case).read(Request, document)
    assert request == Request(is_on=True, points=(Point(3),), sizes=[1], anything=[{}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "expected an object, got []"),
        ('{"name": 3}', "name: expected a string, got 3"),
        ('{"isOn": 1}', "isOn: expected true or false, got 1"),
        ('{"count": -1}', "count: expected a whole number from 0 up, got -1"),
        ('{"width": true}', "width: expected a whole number from 1 to 2,000, got True"),
        ('{"sizes": "12"}', "sizes: expected a list, got '12'"),
        ('{"sizes": [1, "2", null]}', "sizes[1]: expected a whole number, got '2'"),
        ('{"points": [null]}', "points[0]: expected an object, got null"),
        ('{"points": [{}]}', "points[0].lineNumber: is missing; expected a whole number"),
        ('{"first": {"lineNumber": 1, "kind": []}}', "first.kind: expected one of read, write, got []"),
        ('{"named": {"a": {"lineNumber": 1.0}}}', "named.a.lineNumber: expected a whole number, got 1.0"),
        ('{"named": {"a": 1, "a": 2}}', "named.a: is given twice"),
        ('{"first": {"line": 1}}', "first.line: unknown key; the keys are lineNumber, kind"),
    ],
)
def test_an_error_has_the_path_of_its_key(text, message):
    with pytest.raises(SchemaError) as caught:
        Schema(key_of=camel_case, refuse_unknown_keys=True).read(Request, parse_json(text))
    assert str(caught.value) == message


def test_scalars_may_be_text():
    schema = Schema(text_scalars=True)
    assert schema.read(Request, {"is_on": "true", "count": "7", "points": ""}) == Request(is_on=True, count=7)
    with pytest.raises(WrongValue) as caught:
        schema.read(Request, {"sizes": ["ab"]}, "section")
    assert (caught.value.path, caught.value.found) == ("section.sizes[0]", "ab")


def test_an_empty_list_may_stand_for_an_object():
    schema = Schema(empty_list_is_object=True)
    assert schema.read(Request, []) == Request()
    with pytest.raises(MissingKey) as caught:
        schema.read(Request, {"first": []})
    assert (caught.value.path, caught.value.key) == ("first.line_number", "line_number")


def test_a_hook_may_read_a_part_itself():
    schema = Schema()
    schema.define(Even, lambda value: 2 * sum(schema.read(list[int], value)))
    assert schema.read(dict[str, Even], {"a": [1, 2]}) == {"a": 6}
    with pytest.raises(WrongValue, match=r"^a\[1\]: expected a whole number"):
        schema.read(dict[str, Even], {"a": [1, None]})
    with pytest.raises(WrongValue, match="expected an object"):
        schema.read(dict[str, Even], [("a", [1])])


def test_a_bug_in_a_hook_is_not_blamed_on_the_document():
    schema = Schema()
    schema.define(Even, lambda value: value // 0)
    with pytest.raises(ZeroDivisionError):
        schema.read(list[Even], [2])
