"""Reads and writes the text, YAML and JSON files of a repository."""
