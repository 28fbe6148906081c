"""What Mesa keeps of a shader but does not print. `reading.Reading` supplies it."""
