"""Which bits of a run's values and memory hold no defined value, followed through every instruction."""
