"""Deletes the evidence that is of no more use."""
