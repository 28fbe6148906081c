"""The execution units: hardware threads, and what each instruction does to them."""
