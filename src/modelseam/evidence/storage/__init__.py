"""The evidence as files."""
