"""The command line. It only parses and wires."""

from modelseam.cli.commands import main

__all__ = ["main"]
