"""Finding the dumps in a log, or in whatever people paste."""
