"""Building OpenCL C with Intel's offline compiler, `ocloc`."""
