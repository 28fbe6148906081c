"""Which bits of a launch's memory and registers hold no defined value, followed through every instruction."""
