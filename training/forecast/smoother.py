"""The level and slope at each cell under one process, given the cells on both sides of it."""

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.courses import HEIGHT, TIME
from growthcast.training.summary.kernels import inner, leaf

LEVEL, SLOPE, ERROR = range(3)
_VAGUE = 1e7
"""How much less is known of the slope at the start than two cells would tell."""
type State = tuple[float, float, float, float, float]
"""The level, the slope and their covariances, as in `Filtered.state`."""


@inner
def smoothed(course: Floats, process: f.Process) -> Floats:
    """[3, cells]: the level, the slope and its standard error."""
    cells = course.shape[1]
    ahead, behind, path = np.empty((5, cells)), np.empty((5, cells)), np.empty((3, cells))
    _join(ahead, behind, _track(course, process, ahead, behind), path)
    return path


@leaf
def _track(course: Floats, process: f.Process, ahead: Floats, behind: Floats) -> float:
    """Keeps the state after each cell going forwards, and before it going backwards. Gives the
    variance that the covariances are relative to."""
    last, squares = course.shape[1] - 1, 0.0
    forwards, backwards = _start(course, process, 0, 1), _start(course, process, last, last - 1)
    _keep(ahead, 0, forwards)
    _keep(behind, last, backwards)
    for cell in range(1, last + 1):
        _, forwards, square = _advance(course, process, forwards, cell - 1, cell)
        before, backwards, _ = _advance(course, process, backwards, last - cell + 1, last - cell)
        _keep(ahead, cell, forwards)
        _keep(behind, last - cell, before)
        squares += square
    return squares / max(last - 1, 1)


@leaf
def _start(course: Floats, process: f.Process, cell: int, then: int) -> State:
    gap, level = abs(course[TIME, then] - course[TIME, cell]), course[HEIGHT, cell]
    own = f.noise_of(course, cell, process[f.NOISE], process[f.COUNTS])
    doubt = _VAGUE * (own / gap**2 + process[f.WANDER] / gap + process[f.BEND] * gap)
    return level, (course[HEIGHT, then] - level) / gap, own, 0.0, doubt


@leaf
def _advance(
    course: Floats, process: f.Process, state: State, since: int, cell: int
) -> tuple[State, State, float]:
    """The state before a cell and after it, and its squared surprise. No past slope fades."""
    (level, slope, ll, ls, ss), gap = state, abs(course[TIME, cell] - course[TIME, since])
    ll, ls, ss = f.moved(f.motion(gap, process[f.BEND], 0.0), process[f.WANDER] * gap, ll, ls, ss)
    before, error = (
        (level + gap * slope, slope, ll, ls, ss),
        course[HEIGHT, cell] - level - gap * slope,
    )
    own = f.noise_of(course, cell, process[f.NOISE], process[f.COUNTS])
    residual, slope, ll, ls, ss, square = f.corrected(error, own, slope, ll, ls, ss)
    return before, (course[HEIGHT, cell] - residual, slope, ll, ls, ss), square


@leaf
def _keep(states: Floats, cell: int, state: State) -> None:
    states[0, cell], states[1, cell], states[2, cell], states[3, cell], states[4, cell] = state


@leaf
def _kept(states: Floats, cell: int) -> State:
    return states[0, cell], states[1, cell], states[2, cell], states[3, cell], states[4, cell]


@leaf
def _join(ahead: Floats, behind: Floats, variance: float, path: Floats) -> None:
    for cell in range(path.shape[1]):
        level, slope, ll, ls, ss = _kept(ahead, cell)
        if cell < path.shape[1] - 1:
            later, later_slope, b_ll, b_ls, b_ss = _kept(behind, cell)
            s_ll, s_ls, s_ss = ll + b_ll, ls - b_ls, ss + b_ss
            rise, turn, per = later - level, -later_slope - slope, 1 / (s_ll * s_ss - s_ls * s_ls)
            on_level, on_slope = s_ss * rise - s_ls * turn, s_ll * turn - s_ls * rise
            level += (ll * on_level + ls * on_slope) * per
            slope += (ls * on_level + ss * on_slope) * per
            ss = ((ss * s_ll - ls * s_ls) * b_ss - (ls * s_ss - ss * s_ls) * b_ls) * per
        path[LEVEL, cell], path[SLOPE, cell] = level, slope
        path[ERROR, cell] = np.sqrt(variance * max(ss, 0))
