"""The command line. Nothing heavy is imported until a command runs, so help comes at once."""

from lminfer.cli.process import main
from lminfer.cli.running import run

__all__ = ["main", "run"]
