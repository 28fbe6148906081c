"""The text toolchain for Mesa's NIR."""
