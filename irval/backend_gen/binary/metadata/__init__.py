"""The YAML sections: Intel's `.ze_info`, and `.misc.irval` for what a kernel compiled from NIR needs besides."""
