"""NIR to Gen code."""
