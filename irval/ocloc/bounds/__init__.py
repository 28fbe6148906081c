"""An edit to the SPIR-V that makes a kernel check each of its accesses to memory.

The device sees only addresses, and Intel's compiler keeps arrays in registers, packs variables side by side and cuts
offsets to 32 bits. So the checks are added before it runs. Each pointer gets an origin, which says what region of
memory it was derived from. The origin follows the pointer through arithmetic, casts, branches, variables and calls.
"""
