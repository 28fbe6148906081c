"""The repetitive part of the library, generated as a C header."""

from irval.errors import InternalError
from irval.opencl.core.status import Status
from irval.opencl.native import protocol
from irval.opencl.native.entry_points import ENTRY_POINTS, returns_status

_NARROW_TYPES = {"u": "uint32_t", "i": "int32_t"}
_CONSTANTS = {
    "FOLDER_VARIABLE": f'"{protocol.FOLDER_VARIABLE}"',
    "SOCKET_NAME": f'"{protocol.SOCKET_NAME}"',
    "FAILURES_NAME": f'"{protocol.FAILURES_NAME}"',
    "OUT_OF_RESOURCES": f"({Status.OUT_OF_RESOURCES.value})",
    "MAX_CALL_BYTES": protocol.MAX_CALL_BYTES,
    "MAX_HANDLES": protocol.MAX_HANDLES,
    "CALLBACK_ARGUMENTS": protocol.CALLBACK_ARGUMENTS,
    "STATUS_NO_SERVER": InternalError.exit_status,
    **{f"REQUEST_{request.name}": request.value for request in protocol.Request},
}


def generate_header() -> str:
    lines = [f"#define {name} {value}" for name, value in _CONSTANTS.items()]
    lines += [_function(number, name, signature) for number, (name, signature) in enumerate(ENTRY_POINTS.items())]
    functions = ", ".join(f"irval_{name}" for name in ENTRY_POINTS)
    lines.append(f"static void *const dispatch_table[] = {{{functions}}};")
    return "\n".join(lines) + "\n"


def _function(number: int, name: str, signature: str) -> str:
    """Every function returns a word. A caller that expects a `cl_int` reads the low half of the same register."""
    parameters = ", ".join(f"{_NARROW_TYPES.get(kind, 'word')} a{index}" for index, kind in enumerate(signature))
    arguments = _array("word", [f"a{index}" for index in range(len(signature))])
    sizes = {index: _size_read(signature, index) for index in range(len(signature))}
    spans = _array("struct span", [f"{{a{index}, {size}}}" for index, size in sizes.items() if size])
    result = f"is_in_call ? {_refusal(name, signature)} : forward({number}, {arguments}, {spans})"
    return f"static word irval_{name}({parameters or 'void'}) {{ return {result}; }}"


def _refusal(name: str, signature: str) -> str:
    if signature.endswith("e"):
        return f"refuse_through(a{len(signature) - 1})"
    return "(word)OUT_OF_RESOURCES" if returns_status(name) else "0"


def _array(element_type: str, elements: list[str]) -> str:
    """An array and its length. C has no empty array."""
    return f"({element_type}[]){{{', '.join(elements) or '0'}}}, {len(elements)}"


def _size_read(signature: str, index: int) -> str | None:
    """A C expression for how many bytes the call reads through the parameter."""
    match signature[index]:
        case "L":
            return f"sizeof(word) * a{signature.rindex('u', 0, index)}"
        case "B":
            return f"a{index - 1}"
        case "T":
            return "sizeof(word) * 3"
    return None
