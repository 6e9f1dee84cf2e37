"""Long questions in pieces, whose workings then fit in the cache."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from growthcast.model.arrays import Columns
from growthcast.model.asking.endpoint import Call
from growthcast.model.runtime.tensors import join_rows, split_rows


def in_chunks(run: Call, rows: int) -> Call:
    """No row affects another, so the pieces run on every core."""

    def call(signature: str, inputs: Columns, outputs: Sequence[str] = ()) -> Columns:
        first, *others = split_rows(inputs, rows)
        # The first call sets the signature up, which two threads would both do.
        parts = [run(signature, first, outputs)]
        if others:
            with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
                parts += pool.map(partial(run, signature, outputs=outputs), others)
        return join_rows(parts)

    return call
