"""The level and slope at each cell under one process, given the cells on both sides of it."""

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.courses import HEIGHT, TIME
from growthcast.training.summary.kernels import inner, leaf

LEVEL, SLOPE, ERROR = range(3)
_VAGUE = 1e7
"""How much less is known of the slope at the start than two cells would tell."""


@inner
def smoothed(course: Floats, process: Floats) -> Floats:
    """[3, cells]: the level, the slope and its standard error."""
    (ahead, variance), (behind, _) = _track(course, process, 1), _track(course, process, -1)
    path = np.empty((3, len(ahead)))
    for cell in range(len(ahead)):
        level, slope, ll, ls, ss = ahead[cell]
        if cell < len(ahead) - 1:
            later, later_slope, b_ll, b_ls, b_ss = behind[cell]
            s_ll, s_ls, s_ss = ll + b_ll, ls - b_ls, ss + b_ss
            rise, turn, per = later - level, -later_slope - slope, 1 / (s_ll * s_ss - s_ls * s_ls)
            on_level, on_slope = s_ss * rise - s_ls * turn, s_ll * turn - s_ls * rise
            level += (ll * on_level + ls * on_slope) * per
            slope += (ls * on_level + ss * on_slope) * per
            ss = ((ss * s_ll - ls * s_ls) * b_ss - (ls * s_ss - ss * s_ls) * b_ls) * per
        path[LEVEL, cell], path[SLOPE, cell] = level, slope
        path[ERROR, cell] = np.sqrt(variance * max(ss, 0))
    return path


@inner
def _track(course: Floats, process: Floats, way: int) -> tuple[Floats, float]:
    """[cells, 5]: the state after each cell going forwards, or before it going backwards. Also
    the variance that its covariances are relative to. The past needs no slope to fade."""
    cells, noise, counts = course.shape[1], process[f.NOISE], process[f.COUNTS]
    states, cell, squares = np.empty((cells, 5)), 0 if way > 0 else cells - 1, 0.0
    gap = abs(course[TIME, cell + way] - course[TIME, cell])
    level, slope = course[HEIGHT, cell], (course[HEIGHT, cell + way] - course[HEIGHT, cell]) / gap
    ll, ls = f.noise_of(course, cell, noise, counts), 0.0
    ss = _VAGUE * (ll / gap**2 + process[f.WANDER] / gap + process[f.BEND] * gap)
    _keep(states[cell], level, slope, ll, ls, ss)
    for _ in range(cells - 1):
        cell += way
        gap = abs(course[TIME, cell] - course[TIME, cell - way])
        _, _, ll, ls, ss = f.moved(gap, process[f.WANDER] * gap, process[f.BEND], 0.0, ll, ls, ss)
        error, own = (
            course[HEIGHT, cell] - level - gap * slope,
            f.noise_of(course, cell, noise, counts),
        )
        if way < 0:
            _keep(states[cell], level + gap * slope, slope, ll, ls, ss)
        residual, slope, ll, ls, ss = f.corrected(error, own, slope, ll, ls, ss)
        level, squares = course[HEIGHT, cell] - residual, squares + error * residual / own
        if way > 0:
            _keep(states[cell], level, slope, ll, ls, ss)
    return states, squares / max(cells - 2, 1)


@leaf
def _keep(state: Floats, level: float, slope: float, ll: float, ls: float, ss: float) -> None:
    state[0], state[1], state[2], state[3], state[4] = level, slope, ll, ls, ss
