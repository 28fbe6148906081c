"""Building a shader from an excerpt, which may start and end at any depth of a function."""

from __future__ import annotations

from irval.ir.nodes import If, Loop, Variable
from irval.read.steps.shader_builder import ShaderBuilder

NAME = "excerpt"
"""Of a function whose `impl` line is missing."""
MESSAGE = "this is an excerpt, so it is checked as far as its text goes"
REFUSAL = "this is an excerpt, which can only be checked; anything else needs the whole `impl`"


class ExcerptBuilder(ShaderBuilder):
    """Puts the statements into one partial function. A brace that closes what was left out only ends a block."""

    def declare_variable(self, variable: Variable) -> None:
        """Mesa prints no mode for a temporary, so an excerpt does not show whether that is local or global."""
        if variable.mode == "function_temp":
            super().declare_variable(variable)
        elif variable.mode:
            function, self.function = self.function, None
            super().declare_variable(variable)
            self.function = function

    def open_second_body(self, kind: type[If | Loop], closes: bool) -> None:
        self.block = None

    def close(self) -> None:
        if len(self._open) > 1:
            super().close()
        self.block = None

    def abandon_impl(self) -> None:
        while self._open:
            super().close()
