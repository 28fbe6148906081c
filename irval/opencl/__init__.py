"""An OpenCL platform over the simulated GPU, so that any host program can run on it."""
