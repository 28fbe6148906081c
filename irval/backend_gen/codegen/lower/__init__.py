"""Lowering NIR to the scalar form."""
