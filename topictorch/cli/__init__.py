"""The command line: options in, one task out."""

from topictorch.cli.app import main

__all__ = ["main"]
