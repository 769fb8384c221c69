"""`history` and `replay`: past calls in the store, seen under today's contract."""
