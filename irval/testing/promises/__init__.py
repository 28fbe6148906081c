"""What a shader asks of the passes and the hardware that come later, and what it promises them.

No result shows these: a load that has lost its `volatile` reads the same number. `marks` looks at the text, and
`accesses` at what a run does to memory.
"""
