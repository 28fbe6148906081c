"""What NIR means."""
