"""A finished run, and the formats that show it."""
