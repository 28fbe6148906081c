"""What the library and the server agree on. The library gets it in a generated header.

A host process connects once, and greets its server with three words: the address of its handles, the address of its
dispatch table, and how many forks lie between it and the process that loaded the library. That connection then only
carries the sockets of new channels, and its closing tells the server that the host has ended.

A channel carries one call at a time. A call is its size in bytes, the entry point's number, a word for each argument,
and then the data that is sent along, each piece after its address and size. The server answers with requests of three
words, a `Request` and two operands, of which `RETURN` is the last.
"""

from enum import IntEnum, auto

FOLDER_VARIABLE = "IRVAL_PLATFORM"
"""The environment variable that names the private folder with the socket."""

SOCKET_NAME = "socket"
FAILURES_NAME = "failures"
"""A file beside the socket. A server or a host that cannot go on appends its exit status, as a byte."""

WORD_BYTES = 8
MAX_CALL_BYTES = 4096
MAX_HANDLES = 1 << 20
CALLBACK_ARGUMENTS = 4
"""The most that any callback of OpenCL takes."""


class Request(IntEnum):
    RETURN = auto()  # The value.
    READ = auto()  # An address and a size. The answer is the bytes.
    READ_STRING = auto()  # An address. The answer is the length, and the bytes.
    WRITE = auto()  # An address and a size, and then the bytes.
    PRINT = auto()  # A size, and then the bytes.
    ALLOCATE = auto()  # A size. The answer is an address, or 0.
    FREE = auto()  # An address.
    CALL = auto()  # A function, and then its arguments. The answer is a word, once it has returned.
    HAND_OVER = auto()  # The value to return. A new thread takes the channel, up to its `RETURN`.
    CONFIRM = auto()  # The answer is a word, which shows that all earlier requests are done.
    EXIT = auto()  # The exit status.
