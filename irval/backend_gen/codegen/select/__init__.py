"""Instruction selection: from the scalar form to machine code on virtual registers."""
