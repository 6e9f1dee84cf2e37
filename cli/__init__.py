"""The `growthcast` command: arguments in, text out.

Modules here import NumPy and everything heavier inside their functions, so `--help` is instant.
"""

import gc
import sys

from growthcast.cli.app import app
from growthcast.cli.output import note
from growthcast.model.errors import GrowthcastError


def main() -> None:
    try:
        app(prog_name="growthcast")
    except GrowthcastError as error:
        note(f"Error: {error}")
        sys.exit(2)
    finally:
        gc.freeze()  # Spares the exit half a second of collecting TensorFlow's objects.
