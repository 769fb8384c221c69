"""Reads and writes the files in the user's repository."""
