"""Writing NIR text."""
