"""The total of several series, whatever their clocks do."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from growthcast.model.errors import DataError, UsageError
from growthcast.training import train
from growthcast.training.options import Options
from growthcast.training.reading import open_table
from growthcast.training.summary import clock, total
from growthcast.training.summary.cluster import SINGLE_PROCESS
from growthcast.training.summary.summarise import summarise
from tests.training.threaded_cluster import Member

CASES = Path(__file__).parent / "forecast" / "cases"
COLUMNS = {"time": "t", "value": "y", "by": "key"}
T = np.arange(60.0)


def panel(shape=lambda t: np.exp(0.03 * t), **times):
    """Three series of one shape, whose sum is 1,000 times it."""
    sizes = {"a": 100, "b": 300, "c": 600}
    own = {key: times.get(key, T) for key in sizes}
    parts = [pd.DataFrame({"t": t, "key": k, "y": sizes[k] * shape(t)}) for k, t in own.items()]
    return pd.concat(parts, ignore_index=True)


def summary_of(table, cluster=SINGLE_PROCESS, **selection):
    opened = open_table(table, **COLUMNS, **selection)
    return summarise(opened, Options(total=True), cluster, lambda: None)


def total_of(table, **selection):
    *_, block = summary_of(table, **selection).rows
    return block.inputs[0], block.value


def test_two_regions_add_up():
    fit = train(CASES / "two-regions.csv", total=True)
    assert list(fit.table().series) == ["north", "south", "total"]
    assert fit.forecast(2026, series="total").value[0] == pytest.approx(2594, rel=0.003)


def test_the_total_is_fitted_as_the_summed_table_would_be():
    table = panel()
    table["y"] *= np.random.default_rng(0).lognormal(0, 0.05, len(table))
    found = train(table.sample(frac=1, random_state=0), **COLUMNS, total=True)
    summed = train(table.groupby("t", as_index=False).y.sum())
    band = ["value", "lower", "upper"]
    np.testing.assert_allclose(
        found.forecast([65, 90], series="total")[band], summed.forecast([65, 90])[band], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("times", "size"),
    [
        ({"c": T[25:]}, 1000),
        ({"c": T[:35]}, 400),
        ({"a": T[:40], "b": T[10:], "c": T[20:50]}, 300),
        ({"b": np.delete(T, [7, 30, 31, 32]), "c": np.delete(T, [8, 30, 58])}, 1000),
        ({"c": T[:-1]}, 1000),
        ({"a": T + 0.002, "b": T - 0.001, "c": T + 0.003 * np.sin(T)}, 1000),
        ({"a": T + 0.3, "b": T + 0.6}, 1000),
        ({"a": T[::10], "b": np.arange(0, 59.1, 0.25)}, None),
    ],
    ids=["starts", "stops", "churn", "gaps", "late", "jitter", "staggered", "other steps"],
)
def test_the_total_keeps_the_course_of_those_that_still_report(times, size):
    t, y = total_of(panel(**times))
    assert len(t) in (60, 61)
    np.testing.assert_allclose(y, (size or 1000) * np.exp(0.03 * t), rtol=1e-9)


@pytest.mark.parametrize("times", [T[30:], T[:30]], ids=["starts", "stops"])
def test_the_noise_of_one_reading_does_not_become_a_step(times):
    table = panel(np.ones_like, c=times)
    table["y"] *= np.where((table.key == "c") & (table.t % 2 == 0), 1.1, 1)
    _, y = total_of(table)
    assert y[:30].mean() == pytest.approx(y[30:].mean(), rel=0.01)


def test_a_series_that_starts_on_a_closed_day_is_linked_by_its_open_ones():
    t, y = total_of(panel(lambda t: 1.0 * (t % 7 < 5), c=T[26:]))
    np.testing.assert_allclose(y, 1000 * (t % 7 < 5))


def test_a_dropout_leaves_no_dip():
    table = panel(lambda t: 50 + t)
    table.loc[(table.key == "c") & table.t.isin([20, 21]), "y"] = 0
    np.testing.assert_allclose(total_of(table)[1], 1000 * (50 + T))


def test_one_clock_far_ahead_does_not_make_the_others_stop():
    many = pd.concat([panel().assign(key=lambda rows, n=n: rows.key + str(n)) for n in range(5)])
    ahead = pd.DataFrame({"t": np.arange(90.0), "key": "ahead", "y": 1.0})
    t, y = total_of(pd.concat([many, ahead]))
    np.testing.assert_array_equal(t, T)
    np.testing.assert_allclose(y, 1 + 5000 * np.exp(0.03 * T))


def test_signed_series_are_linked_by_differences():
    t, y = total_of(panel(lambda t: t - 30.5, c=T[:20]))
    np.testing.assert_allclose(y[20:], 400 * (t[20:] - 30.5))
    np.testing.assert_allclose(np.diff(y[:21]), [1000] * 19 + [400])


def test_a_renamed_series_and_one_that_starts_from_nothing_need_no_link():
    renamed = panel(a=T[:30], b=T[:0], c=T[30:]).assign(y=lambda rows: 100 + rows.t)
    np.testing.assert_allclose(total_of(renamed)[1], 100 + T)
    new = pd.DataFrame({"t": T[40:], "key": "new", "y": 1 + 500 * T[:20]})
    table = pd.concat([panel(), new])
    np.testing.assert_allclose(total_of(table)[1], table.groupby("t").y.sum())


def test_a_very_long_total_has_a_bounded_number_of_rows(monkeypatch):
    for module in (clock, total):
        monkeypatch.setattr(module, "MOST_TIMES", 50)
    fine = np.linspace(0, 59, 5000)
    t, y = total_of(panel(lambda t: 50 + t, a=fine, b=fine, c=fine[::3]))
    assert len(t) == 50
    np.testing.assert_allclose(y, 1000 * (50 + t))


def test_its_capacity_is_that_of_the_series_it_adds_up():
    table = panel(b=T[:30]).assign(size=lambda rows: rows.key.map({"a": 1e3, "b": 2e3, "c": 4e3}))
    assert list(summary_of(table, capacity="size").capacity) == [1e3, 2e3, 4e3, 5e3]
    table.loc[table.key == "a", "size"] = np.nan
    assert np.isnan(summary_of(table, capacity="size").capacity[-1])


def test_error_bars_add_in_quadrature():
    table = panel().assign(sd=lambda rows: rows.key.map({"a": 3, "b": 4, "c": 12}))
    *_, block = summary_of(table, error="sd").rows
    np.testing.assert_allclose(block.weights[-1], 1 / 13**2)


def test_two_members_find_the_same_total_and_capacities_as_one():
    table = panel(a=T + 0.01, c=T[10:]).assign(size=lambda rows: 5000 + rows.t, w=2.0)
    shares = [table[table.index % 3 > 0], table[table.index % 3 == 0][::-1]]
    board, barrier = [None] * 2, threading.Barrier(2, timeout=60)

    def work(rank):
        member = Member(rank, board, barrier)
        summary = summary_of(shares[rank], member, capacity="size", weight="w")
        return summary.edited(lambda block: block)

    alone = summary_of(table, capacity="size", weight="w")
    with ThreadPoolExecutor(2) as pool:
        for shared in pool.map(work, range(2)):
            assert shared.names == alone.names
            np.testing.assert_array_equal(shared.capacity, alone.capacity)
            for name, expected in vars(alone.sketch).items():
                np.testing.assert_allclose(vars(shared.sketch)[name], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "none"}, "Split it with --by"),
        ({"features": "load"}, "no features of its own"),
        ({"trend": "power"}, "share no time"),
        ({"ceiling": 100}, "bounds each one"),
    ],
)
def test_a_total_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        train(panel().assign(load=1.0), **COLUMNS | options, total=True)


def test_a_table_that_has_its_own_total_is_refused():
    with pytest.raises(DataError, match="already has 'Total'"):
        summary_of(panel().replace({"key": {"c": "Total"}}))
