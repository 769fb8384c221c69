"""Sends one request and measures the reply. It judges nothing."""
