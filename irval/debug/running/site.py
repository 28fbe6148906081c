"""The conditions and messages of a breakpoint, parsed for the place where they will be evaluated."""

from collections.abc import Sequence

from attrs import frozen

from irval.debug.namespace import Namespace
from irval.debug.running.breakpoints import parse_condition
from irval.debug.values.expressions import refuse_type
from irval.debug.values.printf import Message
from irval.debug.values.syntax import Syntax, names_in, parse


@frozen
class Site:
    """A breakpoint's `addresses`. A watchpoint has none, and its words mean what they do in `names`."""

    names: Namespace
    addresses: Sequence[int] = ()

    def condition(self, text: str | None) -> Syntax | None:
        syntax = parse_condition(text, self._starts_type)
        return syntax and self._checked(syntax)

    def message(self, text: str | None) -> Message | None:
        if text is None:
            return None
        return Message.parse(text, lambda argument: self._checked(parse(argument, self._starts_type)))

    def _starts_type(self, word: str) -> bool:
        names = self.names
        variables = [name for address in self.addresses for name in names.frames.declared_at(address)]
        hidden = [*variables, *names.buffers] if self.addresses else names.known()
        return word not in hidden and names.types.starts_type(word)

    def _checked(self, syntax: Syntax) -> Syntax:
        """Refuse an expression at once if it names a variable that is not in scope at one of the addresses."""
        refuse_type(syntax)
        everywhere = {*self.names.buffers, *self.names.types.enumerators()}
        for name in names_in(syntax):
            if not name.startswith("$") and name not in everywhere:
                for address in self.addresses:
                    self.names.frames.require(name, address)
        return syntax
