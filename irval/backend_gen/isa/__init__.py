"""The Gen instruction set."""
