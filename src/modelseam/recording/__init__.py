"""Gets new evidence."""
