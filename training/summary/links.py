"""Takes the steps out of a sum whose members come and go, as a chained index does."""

from itertools import pairwise

import numpy as np

from growthcast.model.arrays import Floats, Ints

# The rows of the sums. Within each stretch of the same members: all of them, those that start with
# it, those that stop after it, and those that are only late with their next reading.
ALL, STARTING, STOPPING, LATE = range(4)
_FEWEST_TIMES, _MOST_TIMES = 6, 96
_ROUNDING = 1e-9


def linked(sums: Floats, edges: Ints, *, signed: bool) -> tuple[Floats, Floats]:
    """The sums without their steps, and what each was multiplied by. Stretches lie between `edges`.

    Links are ratios, which keep the rate of growth. Between signed values they are differences.
    """
    whole, lengths = sums[ALL], np.diff(edges)
    base = np.ones(len(whole)) if signed else whole
    starting, stopping, late = np.zeros((3, len(lengths)))
    for place, (start, stop) in enumerate(pairwise(edges)):
        own, forwards = sums[:, start:stop], base[start:stop]
        starting[place] = _first_share(own[STARTING], forwards)
        stopping[place] = _first_share(own[STOPPING, ::-1], forwards[::-1])
        late[place] = _first_share(own[LATE, ::-1], forwards[::-1])
    starting, ending, late = starting[1:], (stopping + late)[:-1], late[:-1]
    if signed:
        shift = np.append(np.cumsum((starting - ending)[::-1])[::-1], 0) + late.sum()
        return whole + np.repeat(shift, lengths), base

    # With nothing on both sides, as when every series is renamed, the sums stand as they are.
    bridged = np.maximum(starting, ending) < 1 - _ROUNDING
    ratios = np.where(bridged, (1 - ending) / (1 - starting), 1)
    factor = np.append(np.cumprod(ratios[::-1])[::-1], 1)
    # A late series is taken to have moved with the others since its last reading.
    factor *= 1 + np.sum(late / factor[:-1], where=bridged)
    return whole * np.repeat(factor, lengths), np.repeat(factor, lengths)


def _first_share(part: Floats, whole: Floats) -> float:
    """The part's share at the first time, without that time's noise, which would become a step.

    It is on a line through the next shares so far as they scatter about one, and do not bend.
    """
    times = np.flatnonzero(whole[:_MOST_TIMES])
    shares = part[times] / whole[times]
    if len(times) < _FEWEST_TIMES or not shares.any():
        return float(shares[0]) if len(times) else 0.0
    line = np.polyval(np.polyfit(times, shares, 1, w=np.sqrt(whole[times])), times)
    errors = shares - line
    noise = np.sum(np.diff(errors, 2) ** 2) / 6
    trust = min(2 * noise / np.sum(errors**2), 1) if noise else 0
    share = shares[0] - trust * errors[0]
    return float(np.clip(share, shares.min(), shares.max()))
