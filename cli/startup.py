"""For the commands that import TensorFlow and then end."""

import gc


def put_off_collecting_garbage() -> None:
    """The import makes a million objects that never die, and collecting is a fifth of its time."""
    gc.set_threshold(1_000_000)
