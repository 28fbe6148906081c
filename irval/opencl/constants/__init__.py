"""The numbers of the OpenCL specification, an enumeration for each of its types. Names drop their common prefix."""
