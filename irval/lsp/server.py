"""The protocol: which files are open, when they are checked, and which module answers each request."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, BinaryIO

from attrs import define
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from irval.errors import InputError
from irval.lsp import completion, formatting, highlighting, hover, outline, rename
from irval.lsp.abilities import Abilities, abilities_of
from irval.lsp.diagnostics import Checker, explanation
from irval.lsp.document import Document
from irval.lsp.dump import Occurrence
from irval.lsp.protocol import Protocol
from irval.lsp.text import Text
from irval.triage.verdict import Options

_QUIET_SECONDS = 0.01  # Edits that follow each other more closely are checked as one.


@define
class _File:
    uri: str
    version: int
    document: Document
    checker: Checker
    checking: asyncio.Task[None] | None = None

    def stop_checking(self) -> None:
        if self.checking is not None:
            self.checking.cancel()


class _Server(LanguageServer):
    protocol: Protocol

    def __init__(self, options: Options) -> None:
        super().__init__("irval", version("irval"), protocol_cls=Protocol)
        self.options = options
        self.files: dict[str, _File] = {}
        self.client = Abilities()

    def check_soon(self, file: _File) -> None:
        file.stop_checking()
        file.checking = asyncio.create_task(self._check(file))

    async def _check(self, file: _File) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        found = []
        try:
            for diagnostics in file.checker.check(file.document):
                found += diagnostics
                await asyncio.sleep(0)  # Between the dumps of a log, requests are answered and an edit starts afresh.
        except Exception as error:
            self.window_show_message(types.ShowMessageParams(types.MessageType.Error, explanation(error)))
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(file.uri, found, file.version))


_Handler = Callable[[_Server, Any], object]
_Answer = Callable[[_Server, Document, Any], object]
_FEATURES: list[tuple[str, object, _Handler]] = []


def serve(options: Options, requests: BinaryIO, replies: BinaryIO) -> bool:
    """Serve one client. True if it asked for a shutdown before it left."""
    logging.disable(logging.ERROR)  # Editors show the log as errors, and the client is told all that matters.
    server = _Server(options)
    for method, method_options, handler in _FEATURES:
        server.feature(method, method_options)(handler)
    server.start_io(requests, replies)
    return server.protocol.was_shut_down


def _on(method: str) -> Callable[[_Handler], None]:
    """Register a handler. pygls passes the server to a first parameter that is called `ls`."""
    return lambda handler: _FEATURES.append((method, None, handler))


def _answers(method: str, options: object = None) -> Callable[[_Answer], None]:
    """Register what answers a request about a document. An `InputError` is a refusal, which the user sees."""

    def register(answer: _Answer) -> None:
        def handler(ls: _Server, params: Any) -> object:
            try:
                if params.text_document.uri not in ls.files:
                    raise InputError("this file is not open")
                return answer(ls, ls.files[params.text_document.uri].document, params)
            except Exception as error:
                raise JsonRpcException(explanation(error), types.LSPErrorCodes.RequestFailed.value) from None

        _FEATURES.append((method, options, handler))

    return register


@_on(types.INITIALIZE)
def _initialize(ls: _Server, params: types.InitializeParams) -> None:
    ls.client = abilities_of(params)


@_on(types.SHUTDOWN)
def _shutdown(ls: _Server, _params: None) -> None:
    for file in ls.files.values():
        file.stop_checking()


@_on(types.TEXT_DOCUMENT_DID_OPEN)
def _open(ls: _Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    text = Text(item.text, ls.workspace.position_codec, ls.client.lone_returns_end_lines)
    document = Document(text, item.uri.rpartition("/")[2])
    ls.files[item.uri] = _File(item.uri, item.version, document, Checker(ls.options))
    ls.check_soon(ls.files[item.uri])


@_on(types.TEXT_DOCUMENT_DID_CHANGE)
def _change(ls: _Server, params: types.DidChangeTextDocumentParams) -> None:
    if file := ls.files.get(params.text_document.uri):
        text = file.document.text
        for change in params.content_changes:
            text.replace(getattr(change, "range", None), change.text)
        file.version, file.document = params.text_document.version, Document(text, file.document.name)
        ls.check_soon(file)


@_on(types.TEXT_DOCUMENT_DID_CLOSE)
def _close(ls: _Server, params: types.DidCloseTextDocumentParams) -> None:
    if file := ls.files.pop(params.text_document.uri, None):
        file.stop_checking()
        ls.text_document_publish_diagnostics(types.PublishDiagnosticsParams(file.uri, []))


@_answers(types.TEXT_DOCUMENT_HOVER)
def _hover(ls: _Server, document: Document, params: types.HoverParams) -> types.Hover | None:
    return hover.hover(document, params.position, ls.files[params.text_document.uri].checker, ls.client.markdown)


@_answers(types.TEXT_DOCUMENT_DEFINITION)
def _definition(_: _Server, document: Document, params: types.DefinitionParams) -> types.Location | None:
    cursor = document.cursor(params.position)
    if cursor and cursor.occurrence and (found := cursor.dump.definition(cursor.occurrence)):
        return types.Location(params.text_document.uri, document.range_of(cursor.dump.source, found))
    return None


def _occurrences(document: Document, position: types.Position) -> list[tuple[types.Range, Occurrence]]:
    cursor = document.cursor(position)
    if cursor is None or cursor.occurrence is None:
        return []
    found = cursor.dump.occurrences(cursor.occurrence)
    return [(document.range_of(cursor.dump.source, each), each) for each in found if not each.mention.echo]


@_answers(types.TEXT_DOCUMENT_REFERENCES)
def _references(_: _Server, document: Document, params: types.ReferenceParams) -> list[types.Location]:
    return [
        types.Location(params.text_document.uri, where)
        for where, each in _occurrences(document, params.position)
        if params.context.include_declaration or not each.mention.defines
    ]


@_answers(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
def _marks(_: _Server, document: Document, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight]:
    kinds = types.DocumentHighlightKind
    found = _occurrences(document, params.position)
    return [
        types.DocumentHighlight(where, kinds.Write if each.mention.defines else kinds.Read) for where, each in found
    ]


@_answers(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(_: _Server, document: Document, params: types.PrepareRenameParams) -> types.Range:
    dump, occurrence = rename.renamable(document, params.position)
    return document.range_of(dump.source, occurrence)


@_answers(types.TEXT_DOCUMENT_RENAME)
def _rename(ls: _Server, document: Document, params: types.RenameParams) -> types.WorkspaceEdit:
    """The version lets the editor reject the edits if the user has typed since."""
    file, edits = ls.files[params.text_document.uri], rename.rename(document, params.position, params.new_name)
    if not ls.client.versioned_edits:
        return types.WorkspaceEdit({file.uri: edits})
    edited = types.OptionalVersionedTextDocumentIdentifier(uri=file.uri, version=file.version)
    return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(edited, edits)])


@_answers(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=completion.TRIGGERS))
def _complete(ls: _Server, document: Document, params: types.CompletionParams) -> types.CompletionList:
    return types.CompletionList(False, completion.complete(document, params.position, ls.options.signatures))


@_answers(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(ls: _Server, document: Document, params: types.DocumentSymbolParams) -> object:
    symbols = outline.outline(document)
    return symbols if ls.client.nested_symbols else list(outline.flattened(symbols, params.text_document.uri))


@_answers(types.TEXT_DOCUMENT_FOLDING_RANGE)
def _folds(_: _Server, document: Document, _params: object) -> list[types.FoldingRange]:
    return outline.folds(document)


@_answers(types.TEXT_DOCUMENT_FORMATTING)
def _format(ls: _Server, document: Document, _params: object) -> list[types.TextEdit]:
    edits, refusals = formatting.format_document(document)
    if refusals:
        more = f" ({len(refusals) - 1} more are left too)" if refusals[1:] else ""
        ls.window_show_message(types.ShowMessageParams(types.MessageType.Info, refusals[0] + more))
    return edits


@_answers(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, highlighting.LEGEND)
def _colours(_: _Server, document: Document, _params: object) -> types.SemanticTokens | None:
    """For a long text there is no answer, and the editor asks for the lines that it shows."""
    count = len(document.text.lines)
    return highlighting.highlight(document, range(count)) if count <= highlighting.MOST_LINES else None


@_answers(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, highlighting.LEGEND)
def _some_colours(_: _Server, document: Document, params: types.SemanticTokensRangeParams) -> types.SemanticTokens:
    return highlighting.highlight(document, range(params.range.start.line, params.range.end.line + 1))
