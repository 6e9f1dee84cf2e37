"""From cells to each series' knots: the filters, then the combiner, then the smoothed past."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from growthcast.model.arrays import Bools, Columns, Floats, Ints
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.training.forecast import bank, combiner
from growthcast.training.forecast.bank import Evidence
from growthcast.training.forecast.classical import t_quantile
from growthcast.training.forecast.consulting import gather_evidence
from growthcast.training.forecast.courses import LOG, in_own_unit
from growthcast.training.forecast.filters import HAS_SLOPE, PROCESSES
from growthcast.training.forecast.past import Past, smooth
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import Cells

_FAR = 16.0
"""The last knot lies this many times further ahead than the filters look."""
_CLEAR_RISE = 0.25
"""A median that has moved by less than this share of its margin is flat from there on."""
_NEARLY_ZERO, _LARGEST_RISE, _ROUNDING = 1e-4, 700.0, 5e-16


@dataclass(frozen=True)
class Forecasting:
    """Arrays have a row for every series."""

    scales: Bools
    """[series, 2]: whether it may be forecast on the log scale, and on the linear one."""
    ahead: Floats
    """From the time that its cells are measured from, to its last row."""
    per_cycle: Floats
    """The share of its span that its longest season takes."""
    level: float
    robust: bool

    def evidence(self, cells: Cells, own: Ints, *, doubts: bool) -> tuple[Evidence, Columns]:
        """For the series at the positions `own` in `cells`: the bank's, and the network's."""
        series, spans = cells.series.start + own, _spans(cells, own)
        ahead = self.ahead[series] - cells.table[spans[:, 1] - 1, c.TIME]
        scales = self.scales[series]
        evidence = gather_evidence(cells.table, spans, scales, ahead, doubts, self.robust)
        return evidence, combiner.network_inputs(evidence, self.per_cycle[series])

    def forecastable(self, cells: Cells) -> Ints:
        return np.flatnonzero(self.scales[cells.series].any(axis=1) & (np.diff(cells.bounds) > 1))

    @np.errstate(all="ignore")
    def __call__(self, cells: Cells) -> Columns:
        """Its knots hold the median's height, where the model's hold a shift from the line."""
        cells, own = in_own_unit(cells), self.forecastable(cells)
        if not len(own):
            return {}
        evidence, inputs = self.evidence(cells, own, doubts=True)
        outlook, facts = self._ahead(evidence, inputs), evidence.facts
        if len(doubted := np.flatnonzero(facts[:, bank.DOUBTED])):
            other = self._ahead(*self.evidence(cells, own[doubted], doubts=False))
            outlook.widen_to_hold(other, doubted)

        unit, logarithmic = cells.unit[own], outlook.logarithmic
        past, rates, peak = self._past(cells, own, evidence, outlook)
        knots = np.hstack([past, outlook.knots()])
        knots[logarithmic, :, 1] += np.log(unit[logarithmic, None])
        # The way through a logarithm and back must not put a constant outside its own band.
        knots[logarithmic, :, 2:] += _ROUNDING * (1 + np.abs(knots[logarithmic, :1, 1:2]))
        knots[~logarithmic, :, 1:] *= unit[~logarithmic, None, None]
        used, signed = ~np.isnan(knots[..., 0]), ~self.scales[cells.series.start + own, 0]
        padded = outlook.values[:, 0, 0] + facts[:, bank.OFFSET]
        padded = np.where(signed, facts[:, bank.SIZE], np.maximum(padded, facts[:, bank.SIZE] / 5))
        likeliest = _likeliest(evidence.filters[:, bank.ERROR, :PROCESSES])
        # The offset that gives zeros a logarithm also slows its growth.
        per_step = (
            padded / np.maximum(padded - facts[:, bank.OFFSET], padded / 3) / facts[:, bank.STEP]
        )
        current = np.column_stack([outlook.rate, outlook.rate_error]) * per_step[:, None]
        rates = np.hstack([rates, current[:, None]])
        rates[..., 1] *= ndtri((1 + self.level) / 2)
        return {
            "series": cells.series.start + own,
            "logarithmic": logarithmic,
            "knots": knots[used],
            "knot_counts": used.sum(axis=1),
            "offset": facts[:, bank.OFFSET] * unit * logarithmic,
            "rates": rates[used[:, : rates.shape[1]]],
            "peak_time": peak[:, 0],
            "peak_rate": peak[:, 1],
            "steepest": peak[:, 2] * unit,
            "last_slope": peak[:, 3] * unit,
            "step": facts[:, bank.STEP],
            "tails": outlook.tails,
            "current_slope": outlook.rate * padded * unit / facts[:, bank.STEP],
            "widest": evidence.spread[np.arange(len(own)), -1, likeliest],
            "size": padded * unit,
            "change_time": facts[:, bank.CHANGE],
            "rate_since_change": facts[:, bank.RATE_SINCE],
            "trend_error": facts[:, bank.TREND_ERROR]
            * np.where(signed, facts[:, bank.SIZE] * unit, 1),
            "freedom": facts[:, bank.FREEDOM],
        }

    def _ahead(self, evidence: Evidence, inputs: Columns) -> _Ahead:
        facts = evidence.facts
        combined = combiner.combine(combiner.shipped_weights(), inputs)
        on_log, on_linear = (
            np.stack(combined.band(self.level, logarithmic=log), axis=1) for log in (True, False)
        )
        logarithmic = combined.log_share > 0.5
        last, size, offset = (
            facts[:, name, None, None] for name in (bank.VALUE, bank.SIZE, bank.OFFSET)
        )
        on_log = size * np.exp(np.clip(on_log, -_LARGEST_RISE, _LARGEST_RISE)) - offset
        return _Ahead(
            logarithmic,
            evidence.horizons * facts[:, bank.STEP, None],
            np.where(logarithmic[:, None, None], on_log, last + size * on_linear),
            facts[:, bank.OFFSET],
            combined.rate,
            combined.rate_error,
            combined.tails[:, :2],
        )

    def _past(
        self, cells: Cells, own: Ints, evidence: Evidence, ahead: _Ahead
    ) -> tuple[Floats, Floats, Floats]:
        """The knots, the rates at them, and `Past.peak`."""
        series, spans, logarithmic = cells.series.start + own, _spans(cells, own), ahead.logarithmic
        spans[:, 1] -= evidence.facts[:, bank.DOUBTED].astype(np.intp)
        errors = evidence.filters[:, bank.ERROR].reshape(len(own), 2, -1)[..., :PROCESSES]
        # A forecast may be linear though the noise of the past was in proportion.
        as_values = ~logarithmic & (evidence.facts[:, bank.LIKELY] == LOG) & (ahead.offset == 0)
        on_log = logarithmic | as_values
        errors = np.where(HAS_SLOPE, errors[np.arange(len(own)), 1 - on_log], np.inf)
        process, past = _likeliest(errors), Past.blank(np.diff(spans)[:, 0])
        smooth(cells.table, spans, ~self.scales[series, 0], on_log, as_values, process, past)
        knots, rates = past.knots, past.knots[..., 2:].copy()
        lag = cells.table[spans[:, 1] - 1, c.TIME] - self.ahead[series]
        knots[..., 0] += lag[:, None]
        past.peak[:, 0] += lag
        if len(padded := np.flatnonzero(logarithmic & (ahead.offset > 0))):
            offset = ahead.offset[padded, None]
            values = np.maximum(np.exp(knots[padded, :, 1]) - offset, _NEARLY_ZERO * offset)
            knots[padded, :, 1] = np.log(values)
        margin = past.deviation * t_quantile(np.diff(spans)[:, 0] + 0.0, self.level)
        knots[..., 2:] = margin[:, None, None]
        knots[as_values, :, 2:] *= knots[as_values, :, 1:2]
        # The forecast's own first knot takes the place of one at the last row.
        knots[knots[..., 0] > -1e-6 * evidence.facts[:, bank.STEP, None]] = np.nan
        return knots, rates, past.peak


@dataclass
class _Ahead:
    logarithmic: Bools
    horizons: Floats
    values: Floats
    """[series, 3, horizons]: the median, and the lower and upper bounds."""
    offset: Floats
    rate: Floats
    rate_error: Floats
    tails: Floats

    def widen_to_hold(self, other: _Ahead, rows: Ints) -> None:
        self.values[rows, 1] = np.minimum(self.values[rows, 1], other.values[:, 1])
        self.values[rows, 2] = np.maximum(self.values[rows, 2], other.values[:, 2])

    def knots(self) -> Floats:
        logarithmic, offset = self.logarithmic[:, None], self.offset[:, None]
        median, lower, upper = self.values.swapaxes(0, 1)
        median = np.where(logarithmic, np.maximum(median, _NEARLY_ZERO * offset + 1e-300), median)
        lower = np.where(logarithmic, np.maximum(lower + offset, 1e-12 * (median + offset)), lower)
        knots = np.empty((len(median), FUTURE_KNOTS, 4))
        near, far = knots[:, :-1], knots[:, -1]
        near[..., 0], near[..., 1] = self.horizons, np.where(logarithmic, np.log(median), median)
        near[..., 2] = np.where(logarithmic, np.log((median + offset) / lower), median - lower)
        near[..., 3] = np.where(
            logarithmic, np.log((upper + offset) / (median + offset)), upper - median
        )
        near[..., 2:] = np.maximum(near[..., 2:], 0)

        end, before = near[:, -1], near[:, -2]
        growth = (end - before) * ((_FAR - 1) * end[:, :1] / (end - before)[:, :1])
        growth[:, 1] *= np.abs(end[:, 1] - near[:, 0, 1]) >= _CLEAR_RISE * end[:, 2:].mean(axis=1)
        # Growth that is unsure by a large factor goes on in steady steps, and compounds no more.
        unsure = self.logarithmic & (growth[:, 1] > 0) & (end[:, 2] > 1)
        growth[unsure, 1] = np.log1p(growth[unsure, 1])
        growth[:, 2:] = np.maximum(growth[:, 2:], 0)
        growth[self.logarithmic, 3] = np.minimum(growth[self.logarithmic, 3], np.log(_FAR))
        far[:] = end + growth
        return knots


def _likeliest(errors: Floats) -> Ints:
    """The first of any that differ by rounding alone, as all do on three rows."""
    first: Ints = np.argmax(errors <= errors.min(axis=1, keepdims=True) + 1e-9, axis=1)
    return first


def _spans(cells: Cells, own: Ints) -> Ints:
    return np.column_stack([cells.bounds[own], cells.bounds[own + 1]])
