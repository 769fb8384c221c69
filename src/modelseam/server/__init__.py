"""An HTTP server on loopback."""
