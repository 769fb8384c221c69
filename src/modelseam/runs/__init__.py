"""One module for each command: it does the work and returns what to show."""
