"""A memory pass, its rule and its tests."""
