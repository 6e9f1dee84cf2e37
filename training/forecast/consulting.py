"""Takes each series through the bank: its jumps, each view's filters, and its likeliest turn."""

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.forecast import bank as b
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.bank import Evidence, Subject
from growthcast.training.forecast.changes import (
    Jumps,
    best_turn,
    is_corner,
    stuck_since,
    take_out_jumps,
    unconfirmed,
)
from growthcast.training.forecast.courses import (
    HEIGHT,
    LINEAR,
    LOG,
    TIME,
    Readings,
    coarsen,
    read_cells,
)
from growthcast.training.forecast.projection import ENDS, negligible, project, record
from growthcast.training.forecast.verdicts import REPORTED_ODDS, Turn, conclude
from growthcast.training.summary.kernels import inner, kernel, leaf
from growthcast.training.summary.loops import extremes, first_from, nonzero_count

# So large beside a signed series that its rises are all shares, and none is a logarithm.
_SIGNED_SIZE = 1e3


@np.errstate(all="ignore")
def gather_evidence(
    table: Floats, spans: Ints, scales: Bools, ahead: Floats, doubts: bool, robust: bool
) -> Evidence:
    """For the series whose cells start and stop at `spans`.

    `scales` says which each may use, and `ahead` is the time from its last cell to its last row.
    With `doubts`, cells after an unconfirmed jump are left out. If `robust`, every jump is.
    """
    out = Evidence.blank(len(spans))
    _gather(table, spans, scales, ahead, doubts, robust, out)
    # NumPy takes logarithms many at a time, and a kernel only one by one.
    straight, recent = out.rise[..., b.EACH :], out.filters[:, b.LATELY : b.JUST_NOW + 1]
    np.minimum(np.log1p(np.abs(straight)), straight, out=straight)
    recent[:] = np.log(recent + (recent == 0))
    return out


@kernel
def _gather(
    table: Floats,
    spans: Ints,
    scales: Bools,
    ahead: Floats,
    doubts: bool,
    robust: bool,
    out: Evidence,
) -> None:
    given, steps = f.processes(0.0), 0.0
    for series in range(len(spans)):
        cells, on = table[spans[series, 0] : spans[series, 1]], scales[series]
        readings, steady, jumps = _read(cells, on)
        doubted = unconfirmed(steady[LINEAR], jumps[LINEAR].steps) * doubts
        if doubted and on[LOG]:
            doubted = min(doubted, unconfirmed(steady[LOG], jumps[LOG].steps))
        lag = ahead[series] - steady[LINEAR, TIME, -1 - doubted] * readings.step
        if doubted:
            readings, steady, jumps = _read(cells[:-doubted], on)
        if steps != -steady[LINEAR, TIME, 0]:
            steps = -steady[LINEAR, TIME, 0]
            given = f.processes(steps)
        own = Subject(readings, on, lag / readings.step, given, out, series)
        out.facts[series, b.DOUBTED] = doubted
        _consult(own, coarsen(steady), jumps, robust)


@inner
def _read(cells: Floats, on: Bools) -> tuple[Readings, Floats, tuple[Jumps, Jumps]]:
    readings = read_cells(cells, not on[LOG])
    steady = readings.courses.copy()
    return readings, steady, (take_out_jumps(steady[LOG]), take_out_jumps(steady[LINEAR]))


@inner
def _consult(own: Subject, steady: Floats, jumps: tuple[Jumps, Jumps], robust: bool) -> None:
    ends, run = np.zeros(ENDS * b.FILTERS), f.run_filters(steady, own.given, f.PROCESSES)
    _begin(own)
    record(own, steady, run, b.STEADY, ends)
    if robust or not _any_jump(jumps, own.on):
        record(own, steady, run, b.RAW, ends)
    else:
        raw = coarsen(own.readings.courses)
        record(own, raw, f.run_filters(raw, own.given, f.UNBENT), b.RAW, ends)

    fits = np.empty(f.UNBENT)
    likely = _likeliest_scale(own, steady.shape[2], fits)
    course = steady[likely]
    turn, odds = best_turn(course, own.given, run.squares[likely], fits, negligible(course, likely))
    stuck = stuck_since(own.readings.courses[LINEAR, HEIGHT])
    if stuck:
        since = own.readings.courses[LINEAR, TIME, stuck]
        turn, odds = min(first_from(course[TIME], since) + 1, course.shape[1] - 3), np.inf
    recent = steady[:, :, turn:].copy()
    record(own, recent, f.run_filters(recent, own.given, f.STRAIGHT), b.RECENT, ends)
    project(own, ends)
    against_unbent, dated = odds - extremes(fits)[1], stuck > 0
    # A slope that bends smoothly is likelier with a turn too, but has no date of change.
    for scale in range(2 if against_unbent > REPORTED_ODDS else 0):
        dated = dated or (own.on[scale] and is_corner(steady[scale], turn))
    turned = Turn(course[TIME, turn], odds, against_unbent, stuck, dated)
    conclude(own, jumps[likely], turned, robust)


@leaf
def _any_jump(jumps: tuple[Jumps, Jumps], on: Bools) -> bool:
    found = 0
    for scale in range(2):
        found += on[scale] * (
            nonzero_count(jumps[scale].steps) + nonzero_count(jumps[scale].spikes)
        )
    return found > 0


@leaf
def _begin(own: Subject) -> None:
    """Writes down what needs no filter."""
    readings, facts, horizons = own.readings, own.out.facts[own.row], own.out.horizons[own.row]
    time, value = readings.courses[LINEAR, TIME], readings.courses[LINEAR, HEIGHT]
    ratio = (b.SPANS_AHEAD * (1 - time[0])) ** (1 / (b.HORIZONS - 2))
    for knot in range(1, b.HORIZONS):
        horizons[knot] = horizons[knot - 1] * ratio if knot > 1 else 1
    facts[b.STEP], facts[b.OFFSET], facts[b.VALUE] = readings.step, readings.offset, value[-1]
    facts[b.ROWS] = len(time) * readings.rows_per_time
    if own.on[LOG]:
        facts[b.SIZE] = np.exp(readings.courses[LOG, HEIGHT, -1])
        facts[b.VALUE] = facts[b.SIZE] - readings.offset if readings.scatter[LOG] else value[-1]
    else:
        least, most = extremes(value)
        facts[b.SIZE] = _SIGNED_SIZE * max(most - least, np.sqrt(readings.scatter[LINEAR]), 1e-9)
    own.out.filters[own.row, b.ERROR] = np.inf


@leaf
def _likeliest_scale(own: Subject, cells: int, fits: Floats) -> int:
    """Also fills in the log likelihoods of that scale's first steady filters, below the best."""
    facts, errors, best = own.out.facts[own.row], own.out.filters[own.row, b.ERROR], 0
    for index in range(b.FILTERS):
        if errors[index] < errors[best] and b.VIEW[index % b.EACH] == b.STEADY:
            best = index
    likely, freedom = best // b.EACH, max(cells - 2, 1)
    facts[b.FREEDOM], facts[b.LIKELY] = freedom, likely
    for k in range(len(fits)):
        fits[k] = freedom * (errors[best] - errors[likely * b.EACH + k])
    return likely
