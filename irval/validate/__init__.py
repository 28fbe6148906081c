"""The rules of NIR."""
