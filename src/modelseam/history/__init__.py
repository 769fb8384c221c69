"""What earlier calls left behind: the store, and drift."""
