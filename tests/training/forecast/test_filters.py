"""The Kalman filter against statsmodels."""

import numpy as np
import pytest
from statsmodels.tsa.statespace.structural import UnobservedComponents

from growthcast.training.forecast import filters
from growthcast.training.forecast.courses import coarsen
from growthcast.training.forecast.smoother import smoothed

RANDOM = np.random.default_rng(0)
Y = RANDOM.normal(0.3, 1, 60).cumsum() + RANDOM.normal(size=60)


def course(time, height):
    return np.array([time, height, np.ones(len(time)), np.ones(len(time))], float)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("noise", "wander", "bend", "sloped"),
    [(1, 0, 0, 1), (1, 0.3, 0, 1), (0.01, 1, 0, 0), (1, 0.2, 0.05, 1)],
    ids=["line", "walk with drift", "walk", "bending"],
)
def test_states_errors_and_likelihood_are_those_of_unobserved_components(
    noise, wander, bend, sloped, gaps
):
    seen = np.setdiff1d(np.arange(60), [1, 5, 6, 7, 20, 41, 58] if gaps else [])
    process = tuple(map(float, (noise, wander, bend, 0, sloped, 0)))
    given = np.transpose([process] * filters.PROCESSES)
    run = filters.run_filters(np.stack([course(seen, -Y[seen]), course(seen, Y[seen])]), given, 1)
    state, squares = run.state[1, :, 0], run.squares[1, :, 0]

    with_holes = np.where(np.isin(np.arange(60), seen), Y, np.nan)
    model = UnobservedComponents(
        with_holes, "lltrend" if sloped else "llevel", use_exact_diffuse=True
    )
    model.update([noise, wander, bend][: 2 + sloped])
    if sloped:
        # Our slope bends between the rows too, which moves the level with it.
        model["state_cov"] = [[wander + bend / 3, bend / 2], [bend / 2, bend]]
    theirs = model.ssm.filter()

    np.testing.assert_allclose(state[: 1 + sloped], theirs.filtered_state[:, -1], rtol=1e-7)
    np.testing.assert_allclose(state[filters.LEVEL_LEVEL], theirs.filtered_state_cov[0, 0, -1])
    errors, variances = (
        theirs.forecasts_error[0, seen[2:]],
        theirs.forecasts_error_cov[0, 0, seen[2:]],
    )
    np.testing.assert_allclose(squares[2:], np.cumsum(errors**2 / variances), atol=1e-7)
    assert state[filters.SURPRISE] == pytest.approx(errors[-1] / np.sqrt(variances[-1]))
    if sloped:
        path, smooth = smoothed(course(seen, Y[seen]), process), model.ssm.smooth()
        np.testing.assert_allclose(path[:2], smooth.smoothed_state[:, seen], atol=1e-5)
        variance = smooth.smoothed_state_cov[1, 1, seen] * np.mean(errors**2 / variances)
        np.testing.assert_allclose(path[2, 2:], np.sqrt(variance[2:]), rtol=1e-4)
    assert state[filters.LOG_DETERMINANT] == pytest.approx(np.log(variances).sum())


@pytest.mark.parametrize("rows", [3, 64, 65, 100, 4000])
def test_coarse_cells_keep_every_row_and_the_newest_as_they_are(rows):
    time = np.arange(1.0 - rows, 1)
    [cells] = coarsen(course(time, 3 + 2 * time)[None])
    assert cells.shape[1] <= 64
    assert cells[2].sum() == rows
    np.testing.assert_allclose(cells[1], 3 + 2 * cells[0])
    np.testing.assert_array_equal(cells[0, -32:], time[-32:])
