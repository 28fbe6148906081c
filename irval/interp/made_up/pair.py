"""Two shaders, and one way to read their interfaces as the same."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from attrs import evolve

from irval.errors import require_type
from irval.interp.copies import Copies
from irval.interp.made_up import blocks, resources, storage, system, uniforms
from irval.interp.made_up.launches import Drawing, Rewrite, empty_launch
from irval.interp.made_up.layouts import BLOCK_RULES, Packing
from irval.interp.made_up.outputs import Output, as_it_is
from irval.interp.made_up.plan import Data, Plan, View
from irval.interp.made_up.recipe import Recipe, Style
from irval.interp.made_up.survey import survey_of
from irval.interp.made_up.varyings import Varyings
from irval.interp.program import Program
from irval.ir import Shader
from irval.launch.model import Array, Launch

_SEEDED_STYLES: tuple[Style, ...] = ("mixed", "small", "floats", "any")
_SEEDED_WORDS = 4096
_SHARED_STORAGE = "ssbos"


class Pair:
    """Get one from `pairings`."""

    def __init__(self, before: Program, after: Program, packing: Packing, rule: str, linking: bool) -> None:
        self.programs = before, after
        """The ones to run. They agree on the layout of the structs in their buffers."""
        self._packing, self._rule, self._linking = packing, rule, linking

    @cached_property
    def _matched(self) -> tuple[Plan, dict[str, View]]:
        plan = Plan(*map(survey_of, self.programs))
        Varyings(plan, self._linking).match()
        uniforms.match(plan, self._packing, self._rule)
        storage.match(plan, self._rule)
        resources.match(plan)
        return plan, system.match(plan)

    @property
    def doubts(self) -> list[str]:
        """Why the two launches may not hold the same data. If there is any reason, a difference proves nothing."""
        return self._matched[0].doubts

    @property
    def moved(self) -> str:
        """How the second shader's interface differs as linking, or a driver's table of bindings, would change it."""
        return next(iter(self._matched[0].moved), "")

    @property
    def unseen(self) -> str:
        """A change of meaning that no run can show. If there is one, finding no difference proves nothing."""
        return self._matched[0].unseen

    @cached_property
    def _shared_storage(self) -> Data | None:
        """One input for all storage buffers, if there are several and they may be one."""
        plan = self._matched[0]
        stored = {block.data: None for side in plan.sides for block in side.buffers("ssbo")}
        if len(stored) < 2 or not storage.may_alias(plan):
            return None
        hints = [hint for data in stored for hint in data.hints]
        size, grows = max(data.size for data in stored), any(data.grows for data in stored)
        return Data(_SHARED_STORAGE, size, is_buffer=True, grows=grows, hints=hints)

    @property
    def may_alias(self) -> bool:
        """Whether `Recipe.alias` changes anything."""
        return self._shared_storage is not None

    def copies(self, recipe: Recipe, count: int, rewrite: Rewrite | None = None) -> tuple[Copies, Copies]:
        """`count` launches for each shader. `rewrite` may change the words of each input before they are handed out."""
        plan, system_views = self._matched
        drawing = Drawing(plan, system_views, recipe, count, rewrite)
        shared = self._shared_storage if recipe.alias else None
        made = [drawing.copies(side, shared) for side in plan.sides]
        return made[0], made[-1]

    def empty_launch(self, recipe: Recipe) -> Launch:
        """Only the grid, which is quick to make."""
        return empty_launch(self._matched[0], recipe)

    def launches(self, recipe: Recipe) -> tuple[Launch, Launch]:
        before, after = self.copies(recipe, 1)
        return before.launch, after.launch

    def outputs(self, side: int, results: Mapping[str, Array]) -> dict[str, Output]:
        """The outputs in the results of the first shader (0) or the second (1), under names that both share."""
        plan = self._matched[0]
        own = plan.after if side else plan.before
        read = {name: reader.read(results) for name, reader in own.readers.items()}
        skipped = own.covered | {block.name for key in ("ubo", "ssbo", "image") for block in own.buffers(key)}
        others = {name: as_it_is(name, results[name]) for name in results if name not in skipped}
        return others | {name: output for name, output in read.items() if output}


def pairings(before: Program, after: Program, linking: bool = False) -> list[Pair]:
    """A pair for each layout that the text allows. Two shaders differ only if they do under all of these.

    With `linking`, an input or output variable keeps its meaning when its location changes.
    """
    require_type("before", before, Program, "a Program")
    require_type("after", after, Program, "a Program")
    if before is not after:
        before, after = before.laid_out_with(after), after.laid_out_with(before)
    surveys = survey_of(before), survey_of(after)
    plan = Plan(*surveys)
    is_block_lowered = any(blocks.lowered_variables(plan, mode) for mode in ("ubo", "ssbo"))
    rules = BLOCK_RULES if is_block_lowered else BLOCK_RULES[:1]
    return [Pair(before, after, packing, rule, linking) for packing in uniforms.packings(*surveys) for rule in rules]


def made_up_launch(program: Program, recipe: Recipe) -> Launch:
    require_type("program", program, Program, "a Program")
    return pairings(program, program)[0].launches(recipe)[0]


def seeded_launch(shader: Shader, seed: int = 0) -> Launch:
    """A launch with everything that a valid shader reads. The same shader and seed always give the same one.

    Inputs that become indices or end loops are kept small, but a run may still fault; then try another seed.
    """
    require_type("shader", shader, Shader, "a Shader")
    recipe = Recipe(seed, _SEEDED_STYLES[seed % len(_SEEDED_STYLES)], words=_SEEDED_WORDS)
    return evolve(made_up_launch(Program(shader), recipe), origin=f"seeded_launch(shader, {seed})")
