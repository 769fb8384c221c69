"""Plain data and the table of signals. Imports nothing else of ours."""
