"""Where each series goes from its last row, and how far it may stray. See docs/method.md.

courses.py     a series' cells on each scale     changes.py     its jumps and turns
filters.py     the Kalman filters                bank.py        which run, and what they report
consulting.py  all of them, on one series        projection.py  each one's forecast
verdicts.py    what they show together           combiner.py    the network that weighs them
smoother.py    one filter, run both ways         past.py        the smoothed history
rates.py       the rate over time, and its peak  learned.py     those steps in order
classical.py   the textbook intervals instead   precompile.py  the first run's helper
"""
