"""Building the shader from parsed lines.

Each line's tree becomes a step, a function that adds a line of that shape to a `ShaderBuilder`. `line_shapes` explains
shapes; `declarations`, `control_flow` and `instructions` make the steps; `step_cache` keeps them.
"""
