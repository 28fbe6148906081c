"""An edit to unoptimised SPIR-V that lets the device find uninitialised values in the code that is optimised from it.

A compiler may turn such a value into anything, so each variable gets one that the compiler cannot see through. It also
adds and removes branches, so the source's own are marked. `irval.backend_gen.binary.probes` says how.
"""
