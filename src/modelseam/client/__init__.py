"""The one client that `check`, `probe` and the library share."""
