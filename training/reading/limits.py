"""How much we agree to read. Each limit is far above real use; docs/input.md lists them."""

MIB = 2**20

MAX_SERIES = 2_000_000
MAX_FEATURES = 1_000
MAX_COLUMNS = 50_000
MAX_LINE_BYTES = 4 * MIB
MAX_CELLS = 20_000_000
"""In what must be held whole: a worksheet, a JSON document, a block of ragged rows."""
MAX_WORKBOOK_BYTES = 512 * MIB
"""Decompressed."""
MAX_JSON_BYTES = 128 * MIB
"""For one document. JSON Lines stream, and have no such limit."""
MAX_JSON_DEPTH = 32
MAX_JSON_KEY = 1_000
