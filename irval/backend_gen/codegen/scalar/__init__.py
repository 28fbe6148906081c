"""The scalar form, which stands between NIR and machine code, and the passes over it."""
