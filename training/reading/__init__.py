"""From files and DataFrames, as people keep them, to a `Table`."""
