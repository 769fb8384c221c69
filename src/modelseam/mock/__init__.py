"""Answers a program from the evidence."""
