"""S-curves: a third line of the model, with a ceiling. See docs/method.md.

choice.py   which series get one              damping.py  the loop's step for them
bends.py    their weights and errors          bands.py    the forecasts that follow
"""
