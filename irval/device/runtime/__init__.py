"""The driver's side: from a kernel and a launch to buffer objects and a batch buffer."""
