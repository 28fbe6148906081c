"""A small pass and its tests."""
