"""Where each series goes from its last row, and how far it may stray. See docs/method.md.

courses.py   a series' cells on each scale       changes.py   its jumps and turns
filters.py   the Kalman filters                  bank.py      all of them, on one series
combiner.py  the network that weighs them        past.py      the smoothed history
smoother.py  one filter, run both ways           rates.py     the rate over time, and its peak
learned.py   those steps in order                classical.py the textbook intervals instead
"""
