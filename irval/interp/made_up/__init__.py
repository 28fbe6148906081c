"""Made-up inputs: launches for shaders that come with none.

An input gets its numbers by what it is, and not by how a shader reads it. So two forms of one shader, such as those
before and after its I/O is lowered, get different launches that hold the same data.

`survey` and `bounds` find what one shader reads, and as what. `varyings`, `uniforms`, `storage`, `resources` and
`system` each match one kind of input between two shaders, and write the match into a `plan`. `launches` puts the
launches together from that, with words that `numbers` draws. `pair` is the way in.
"""
