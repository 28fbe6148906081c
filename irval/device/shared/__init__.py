"""The shared functions, which threads reach by `send`: data ports, sampler, gateway and thread spawner."""
