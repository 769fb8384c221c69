"""Recordings: what a program really sent and what came back, kept in the API's own spelling."""
