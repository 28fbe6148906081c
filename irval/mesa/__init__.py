"""A user's Mesa tree, as a source of signatures."""
