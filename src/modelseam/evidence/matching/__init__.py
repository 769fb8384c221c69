"""Finds the exchange that answers a request."""
