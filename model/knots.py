"""What the kernels that make a forecast's knots share with the graph that reads them."""

FUTURE_KNOTS = 13
"""From a series' last row on. Those before it vary in number."""
