"""Many launches of one shape, which differ only in their numbers, and so can run side by side in one batch."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import Factory, evolve, frozen

from irval.launch.model import Argument, Array, Buffer, Image, Launch, Scalar


@frozen(eq=False)
class Copies:
    """`count` launches. Each array here has a first axis for the copy, and stands for its namesake in `launch`.

    What is not listed is the same in every copy.
    """

    launch: Launch
    count: int = 1
    buffers: Mapping[Buffer, Array] = Factory(dict)
    inputs: Mapping[str, Array] = Factory(dict)
    uniforms: Mapping[str, Array] = Factory(dict)
    scalars: Mapping[int, Array] = Factory(dict)
    """The arguments of a kernel that are numbers, by position."""

    def pick(self, copy: int) -> Launch:
        """One of the copies, as an ordinary launch."""
        launch = self.launch
        own = {buffer: evolve(buffer, array=arrays[copy]) for buffer, arrays in self.buffers.items()}

        def picked(buffers: Mapping[int, Buffer]) -> dict[int, Buffer]:
            return {key: own.get(buffer, buffer) for key, buffer in buffers.items()}

        def image(given: Image) -> Image:
            return evolve(given, buffer=own.get(given.buffer, given.buffer))

        def argument(position: int, given: Argument) -> Argument:
            if isinstance(given, Scalar) and position in self.scalars:
                return Scalar(given.kind, self.scalars[position][copy].tobytes())
            return own.get(given, given) if isinstance(given, Buffer) else given

        return evolve(
            launch,
            args=launch.args and [argument(position, given) for position, given in enumerate(launch.args)],
            ssbo=picked(launch.ssbo),
            ubo=picked(launch.ubo),
            image={index: image(given) for index, given in launch.image.items()},
            global_memory=picked(launch.global_memory),
            push_constants=launch.push_constants and own.get(launch.push_constants, launch.push_constants),
            constants=launch.constants and own.get(launch.constants, launch.constants),
            inputs={**launch.inputs, **{name: arrays[copy] for name, arrays in self.inputs.items()}},
            uniforms={**launch.uniforms, **{name: arrays[copy] for name, arrays in self.uniforms.items()}},
        )
