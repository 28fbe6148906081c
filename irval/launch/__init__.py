"""What both engines take, give and announce. Internal: each engine exports what its `run` takes."""
