"""Requests on memory and machine code. A code address is an offset into the kernel, and is no memory address."""

import base64
from bisect import bisect_left, bisect_right

from irval.debug.dap.protocol import Arguments, Json
from irval.debug.dap.view import FrameChoice, View
from irval.debug.results import DebugError
from irval.debug.session import Session

_MAX_BYTES = 1 << 22
_MAX_INSTRUCTIONS = 1 << 16
_NO_INSTRUCTION = {"address": "-1", "instruction": "", "presentationHint": "invalid"}


def read_memory(view: View, arguments: Arguments) -> Json:
    """Clients read whole pages, so as much is given as there is."""
    session, address = view.session, _select(view, arguments)
    wanted = min(max(arguments.need("count", int), 0), _MAX_BYTES)
    size = bisect_left(range(1, wanted + 1), True, key=lambda size: not _is_readable(session, address, size))
    data = base64.b64encode(session.read_memory(address, size) if size else b"").decode()
    return {"address": f"{address:#x}", "data": data, "unreadableBytes": wanted - size}


def write_memory(view: View, arguments: Arguments) -> Json:
    address = _select(view, arguments)
    try:
        data = base64.b64decode(arguments.need("data", str), validate=True)
    except ValueError:
        raise DebugError("`data` is not base64.") from None
    view.session.write_memory(address, data)
    return {"bytesWritten": len(data)}


def disassemble(view: View, arguments: Arguments) -> Json:
    """Exactly as many instructions as were asked for, with blanks beyond either end of the code."""
    address, count = arguments.address("memoryReference"), arguments.need("instructionCount", int)
    if not 0 <= count <= _MAX_INSTRUCTIONS:
        raise DebugError(f"`instructionCount` should be from 0 to {_MAX_INSTRUCTIONS}.")
    code = view.session.disassemble(0, 1 << 32)
    first = bisect_right(code, address, key=lambda each: each.address + len(each.data))
    first += arguments.get("instructionOffset", int) or 0
    shown = []
    for index in range(first, first + count):
        if not 0 <= index < len(code):
            shown.append(_NO_INSTRUCTION)
            continue
        each = code[index]
        place = view.source(each.file, each.path, each.line)
        shown.append(
            {
                "address": f"{each.address:#x}",
                "instruction": each.text,
                **({"symbol": each.function} if each.offset == 0 else {}),
                **({"location": place["source"], "line": place["line"]} if place else {}),
            }
        )
    return {"instructions": shown}


def _select(view: View, arguments: Arguments) -> int:
    """Local and scratch addresses mean something only for a work item: the one that the reference was given for."""
    address = arguments.address("memoryReference")
    view.select(FrameChoice(view.owner(arguments.need("memoryReference", str))))
    return address


def _is_readable(session: Session, address: int, size: int) -> bool:
    try:
        session.read_memory(address, size)
    except DebugError:
        return False
    return True
