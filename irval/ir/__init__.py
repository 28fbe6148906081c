"""The shader in memory."""
