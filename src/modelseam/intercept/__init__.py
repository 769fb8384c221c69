"""Gets a program's calls to the mock."""
