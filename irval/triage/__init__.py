"""Working through logs: checking many dumps, reporting on them, and naming the pass that broke a shader.

This is the logic behind `irval check`, `blame` and `diff`; those commands are its public face. Nothing is imported
here, so that a run loads only the modules that it uses.
"""
