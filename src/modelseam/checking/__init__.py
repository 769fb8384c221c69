"""What `check` finds, offline."""
