"""What the functions of the OpenCL API are written on: their registry, handles, and the host's memory."""
