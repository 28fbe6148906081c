"""What pytest loads in every run, wherever irval is installed. It must never break a run that does not use irval."""

import pytest

# The hooks need pytest's stash and its `pathlib` arguments, which came with pytest 7 as `version_tuple` did.
pytest_plugins = ["irval.testing.pytest_hooks"] if hasattr(pytest, "version_tuple") else []
