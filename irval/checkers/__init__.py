"""Finding the faults that do not stop a run. Each checker is a listener to the events that both engines share."""
