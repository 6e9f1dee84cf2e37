import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.dates import date2num

from growthcast.model.errors import UsageError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def titles(figure):
    return [axes.get_title("left").strip() for axes in figure.axes]


def test_a_figure_shows_in_a_notebook_and_leaves_matplotlib_as_it_was(fit_of):
    settings = matplotlib.rcParams.copy()
    figure = fit_of("dated").plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert titles(figure) == [
        *("Linear axis", "Log axis", "The rate over time"),
        *("Residuals", "Predicted against actual", "Loss per step"),
    ]
    assert figure.axes[1].get_yscale() == "log"
    assert figure.axes[1].lines[0].get_xdata()[0] == date2num(np.datetime64("2024-01-01"))
    assert dict.items(matplotlib.rcParams) == dict.items(settings)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("kind", ["huge", "all zero", "milliseconds"])
def test_extreme_fits_draw_without_warnings(fit_of, kind):
    figure = fit_of(kind).plot(diagnostics=False)
    figure.draw_without_rendering()
    (rows,) = (patch for patch in figure.axes[0].patches if patch.get_label() == "rows")
    assert len(rows.get_path()) == 2 * 40


def test_a_forecast_that_leaves_the_chart_does_not_run_along_its_edge(fit_of):
    axes = fit_of("exact").plot(diagnostics=False).axes[0]
    (forecast,) = (line for line in axes.lines if line.get_label() == "forecast")
    assert forecast.get_ydata()[-1] > 2 * axes.get_ylim()[1]


def test_chosen_series_are_plotted_in_order_with_their_names_as_text(fit_of, awkward):
    figure = fit_of("many").plot([awkward[1], "negative"], diagnostics=False)
    figure.draw_without_rendering()  # As a formula, the name would not parse.
    assert titles(figure)[2:] == [awkward[1], "negative"]


@pytest.mark.parametrize(
    ("series", "message"), [("absent", "no series named"), ("short", "too few rows"), ([], "1 to")]
)
def test_a_series_that_cannot_be_plotted_says_why(fit_of, series, message):
    with pytest.raises(UsageError, match=message):
        fit_of("many").plot(series)
