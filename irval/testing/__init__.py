"""Tools for testing passes."""
