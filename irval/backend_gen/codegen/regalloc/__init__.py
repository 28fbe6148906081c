"""Register allocation: from virtual registers to the register file and scratch space."""
