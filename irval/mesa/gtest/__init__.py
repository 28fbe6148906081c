"""Writing a shader as a `nir_builder` test for Mesa's src/compiler/nir/tests. `writer` is the way in."""
