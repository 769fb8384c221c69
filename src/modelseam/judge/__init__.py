"""The one judge. It reads a reply in stages (transport, errors, body, output), does no I/O, and never raises."""
