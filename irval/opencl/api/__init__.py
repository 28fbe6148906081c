"""The functions of the OpenCL API, a file for each area of the specification."""
