import re
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from growthcast.training import publish
from growthcast.training.report import page, svg
from growthcast.training.report.axes import Axis
from growthcast.training.report.drawing import Chart

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if data.strip() and self.tags[-1] != "style":
            self.texts.append(data.strip())


def test_every_kind_of_fit_gets_a_small_offline_page_with_its_charts(any_page):
    parsed = Parsed(any_page)
    assert {"Residuals", "Predicted against actual", "Loss per step"} <= set(parsed.texts)
    drawn = [value for name, value in parsed.attributes if name == "d"]
    assert len(drawn) >= 10
    assert all(re.fullmatch(r"[-\d. MLhz]+", value) for value in drawn)
    assert not re.search(r"\b(nan|inf|NaT|None)\b", " ".join(parsed.texts))
    assert all(value[0] == "#" for name, value in parsed.attributes if name in ("src", "href"))
    ids = [value for name, value in parsed.attributes if name == "id"]
    assert len(set(ids)) == len(ids)
    assert len(any_page.encode()) < 250_000


def test_the_page_opens_with_the_answer(page_of):
    heading = re.search("<h1>(.*)</h1>", page_of("exact"))[1]
    assert heading.startswith("y: doubling every unit of t")


def test_names_from_the_data_stay_text(page_of, awkward):
    parsed = Parsed(page_of("many"))
    assert not {"script", "img"} & set(parsed.tags)
    assert set(awkward[:3]) <= set(parsed.texts)
    assert awkward[3] not in parsed.texts


def test_many_series_are_ranked_and_the_failures_explained(page_of, awkward):
    texts = Parsed(page_of("many")).texts
    ranking = texts[texts.index("Ranking") : texts.index("Series with no fit")]
    assert ranking[ranking.index("1") + 1] == awkward[0]
    assert ranking[ranking.index("116") + 1] == "falling"
    assert "disk-30" not in ranking
    assert texts[texts.index("such as") + 1].startswith("too few rows")
    assert texts[texts.index("such as") + 3] == "short"
    assert "falling" in texts[: texts.index("Ranking")]  # Plotted, though it ranks low.


def test_the_page_neither_follows_nor_changes_matplotlibs_settings(fit_of):
    plain = page.render(fit_of("three rows"))
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert page.render(fit_of("three rows")) == plain
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_a_crowd_of_rows_is_thinned_but_an_outlier_stays():
    x, y = np.random.default_rng(0).random((2, 60_000))
    x[-1], y[-1] = 0.5, 2
    chart = Chart("", Axis.around("", "linear", x), Axis.around("", "linear", y), {"rows": [x, y]})
    ((*_, content),) = svg.inline([chart], 200)
    heights = np.sort(np.array(re.findall(r"M\S+ ([\d.]+)h", content), float))
    assert 1000 < len(heights) < 3000
    assert heights[1] - heights[0] > 50


def test_a_notebook_gets_a_fragment_with_no_serving_instructions(fit_of):
    parsed = Parsed(fit_of("growing")._repr_html_())
    assert parsed.tags[0] == "article"
    assert "Log axis" in parsed.texts
    assert "pre" not in parsed.tags


@pytest.fixture
def export(fit_of, monkeypatch):
    """Without the SavedModel itself, which takes seconds."""

    def folders(signatures, examples, version):
        (version / "assets.extra").mkdir(parents=True)

    monkeypatch.setattr(publish, "write_saved_model", folders)
    return fit_of("growing").export


def test_export_writes_the_report_unless_told_not_to(export, tmp_path):
    export(tmp_path / "disks")
    export(tmp_path / "disks", report=False)
    (report,) = tmp_path.rglob("report.html")
    assert report == tmp_path / "disks/1/assets.extra/report.html"
    assert "--name=disks" in report.read_text(encoding="utf-8")


def test_a_report_that_fails_does_not_stop_the_model(export, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "tell", lambda _: 1 / 0)
    assert export(tmp_path) == 1
    assert "ZeroDivisionError" in (tmp_path / "1/assets.extra/report.html").read_text("utf-8")
