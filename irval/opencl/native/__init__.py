"""The shared library that the OpenCL loader puts into the host. It only forwards each call to a server."""
