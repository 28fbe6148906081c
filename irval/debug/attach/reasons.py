"""Why no launch had a location, as far as the text of the programs tells."""

import os
from collections.abc import Collection, Container

from irval.debug.attach.outlines import Location, Outline
from irval.debug.messages import suggestion
from irval.text import shown_path

_MOST_FILES_NAMED = 8


def why_unlaunched(location: str, outlines: Collection[Outline], launched: Container[object]) -> str | None:
    """None if a kernel that has it was launched. `launched` has the name and program of each kernel that was."""
    place = Location.parse(location)
    owners = [(name, outline) for outline in outlines for name in outline.kernels_with(place)]
    if any(owner in launched for owner in owners) or not (place.function or place.line is not None):
        return None
    names = list(dict.fromkeys(name for name, _ in owners))
    if len(names) == 1:
        return f"its kernel, {names[0]}, was built but never launched."
    if names:
        return f"its kernels, {', '.join(names)}, were built but never launched."
    if not all(outline.texts for outline in outlines):
        return "no source has it, and a program was made from SPIR-V or a binary, with no source."
    return _why_in_no_kernel(place, outlines)


def _why_in_no_kernel(place: Location, outlines: Collection[Outline]) -> str:
    for outline in outlines:
        for function in outline.functions_at(place):
            if function.is_kernel:
                return f"no kernel named {function.name} was built. Its program has: {', '.join(outline.kernels)}."
            return f"it is in {function.name}, and no launch had code of that."
    texts = [outline.texts[file] for outline in outlines for file in outline.files_named(place.file)]
    if not texts:
        return f"no program that was built has a file named {place.file}. {_known_files(outlines)}"
    if place.line is None:
        defined = {function.name for outline in outlines for function in outline.functions}
        hint = suggestion(place.function, sorted(defined - {place.function}))
        where = f" in {place.file}" if place.file else ""
        return f"no program that was built defines a function named {place.function}{where}.{hint}"
    if any(place.line in lines for lines in texts):
        return "the line is in no function."
    return f"no program that was built has a line {place.line}{' in that file' if place.file else ''}."


def _known_files(outlines: Collection[Outline]) -> str:
    names = list(dict.fromkeys(shown_path(os.path.basename(file)) for each in outlines for file in each.texts))
    listed = ", ".join(names[:_MOST_FILES_NAMED] + ["..."] * (len(names) > _MOST_FILES_NAMED))
    return f"There were: {listed}. For source that matches no file, give a line or a function alone."
