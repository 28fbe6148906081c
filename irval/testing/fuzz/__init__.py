"""`irval fuzz`: many shaders through a list of passes, and each distinct failure reduced and saved."""
