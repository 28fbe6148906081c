"""What the client can take. One that says nothing gets the protocol's plainest forms."""

from __future__ import annotations

from typing import NamedTuple

from lsprotocol import types

_CLIENTS_THAT_KEEP_RETURNS = ("Neovim", "helix")
"""Against the protocol, they count a lone carriage return, such as a progress bar's, as part of its line."""


class Abilities(NamedTuple):
    markdown: bool = False
    nested_symbols: bool = False
    versioned_edits: bool = False
    lone_returns_end_lines: bool = True


def abilities_of(hello: types.InitializeParams) -> Abilities:
    text = hello.capabilities.text_document or types.TextDocumentClientCapabilities()
    edits = hello.capabilities.workspace.workspace_edit if hello.capabilities.workspace else None
    return Abilities(
        markdown=bool(text.hover and types.MarkupKind.Markdown in (text.hover.content_format or ())),
        nested_symbols=bool(text.document_symbol and text.document_symbol.hierarchical_document_symbol_support),
        versioned_edits=bool(edits and edits.document_changes),
        lone_returns_end_lines=hello.client_info is None or hello.client_info.name not in _CLIENTS_THAT_KEEP_RETURNS,
    )
