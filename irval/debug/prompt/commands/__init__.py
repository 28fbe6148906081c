"""The commands of the prompt, a file for each subject. A command's docstring is its help."""
