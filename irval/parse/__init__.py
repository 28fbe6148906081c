"""Reading NIR text."""
