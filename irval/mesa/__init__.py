"""A user's Mesa: its tree as a source of signatures, and its build as a runner of passes, which `bridge` drives."""
