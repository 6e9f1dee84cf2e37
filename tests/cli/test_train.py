import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from growthcast.model import ModelError
from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_with_no_arguments_it_finds_moores_law_and_keeps_tensorflow_quiet(tmp_path):
    command = [sys.executable, "-m", "growthcast.cli", "train"]
    (tmp_path / "model.py").write_text("raise SystemExit('a file of the user was imported')")
    fresh = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}

    done = subprocess.run(command, cwd=tmp_path, env=fresh, capture_output=True, text=True)

    found = re.search(r"doubling every (\S+) years \(95% interval (\S+) to (\S+)\)", done.stdout)
    doubling, lower, upper = map(float, found.groups())
    assert lower < doubling < upper
    assert doubling == pytest.approx(2, abs=0.1)
    assert len(done.stdout.splitlines()) < 8
    assert all(line.startswith("Fitting") for line in done.stderr.splitlines())
    assert (tmp_path / "models/moore/1/assets.extra/report.html").exists()


def test_the_reference_figures_for_moores_law(cli, shared_data):
    done = cli("train", shared_data / "moore.csv", "--json", "--noise", "independent")

    answer = strict_json(done.stdout)
    (result,) = answer.pop("series")
    assert answer | {"device": ""} == {
        "model": "moore",
        "version": 1,
        "unit": None,
        "level": 0.95,
        "device": "",
    }
    assert result["rate"] == pytest.approx(0.341682487387, abs=1e-12)
    assert result["factor"] == pytest.approx(1.407313, abs=1e-6)
    assert result["doubling_time"] == pytest.approx(2.028629521, abs=1e-9)
    bounds = [result["doubling_lower"], result["doubling_upper"]]
    assert bounds == pytest.approx([1.967187, 2.094034], abs=1e-6)
    assert result["halving_time"] is None


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, [], "table.csv"),
        ("", [], "empty"),
        ("name,colour\nann,red\nbob,blue\ncy,pink\n", [], "num"),
        ("t,y\n1,2\n2,4\n", [], "too few rows"),
        ("t,y\n1,2\n1,4\n1,5\n", [], "'t' is constant"),
        (
            "a,b,y\n1,2,1\n2,4,3\n3,6,4\n4,8,9\n5,10,9\n",
            ["--feature", "a", "--feature", "b"],
            "'b' is collinear with 'a'",
        ),
        ("t,y\n1,2\n2,4\n3,9\n", ["--where", "t"], "NAME=VALUE"),
        ("t,y\n1,2\n2,4\n3,9\n", ["--json", "--csv"], "Choose one"),
        ("t,y\n1,2\n2,4\n3,9\n", ["--steps", "-1"], "--steps must be"),
        ("t,y\n2001,2\n2002,4\n2003,9\n", ["--no-normalize"], "largest stable learning rate"),
    ],
)
def test_a_table_that_cannot_be_fitted_gets_one_message(cli, text, options, cause):
    if text is not None:
        Path("table.csv").write_text(text)

    done = cli("train", "table.csv", *options)

    assert (done.returncode, done.stdout, done.stderr.count("Error: ")) == (2, "", 1)
    assert cause in done.stderr
    assert not Path("models").exists()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["train", "absent.csv"], ["rate"], ["train", "-x"]]
)
def test_help_and_early_errors_do_not_wait_for_tensorflow(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "growthcast.cli", *arguments]
    imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    modules = re.findall(r"\| +(\S+)\n", imported)
    assert "typer" in modules
    assert "tensorflow" not in modules


def test_classic_descent_prints_its_steps(cli):
    done = cli(
        "train", "--optimizer", "momentum", "--steps", 400, "--print-every", 200, "--no-report"
    )
    assert re.findall(r"step (\d+) +loss", done.stderr) == ["0", "200"]
    assert "doubling every 2" in done.stdout


def test_names_stay_text_in_the_terminal_and_in_csv(cli):
    names = ["=cmd|'/c calc'!A0", "\x1b[2Jwiped", "[bold]plain[/bold]"]
    rows = [(name, t, 2**t) for name in names for t in range(5)]
    with Path("odd name;.csv").open("w") as file:
        csv.writer(file).writerows([("disk", "t", "y"), *rows])

    shown = cli("train", "odd name;.csv", "--by", "disk", "--no-report").stdout
    cells = [row["series"] for row in csv.DictReader(cli("rate", "--csv").stdout.splitlines())]

    assert "\x1b" not in shown
    assert "[bold]plain[/bold]" in shown
    assert "models/odd-name/1" in shown
    assert cells == ["'=cmd|'/c calc'!A0", "\\x1b[2Jwiped", "[bold]plain[/bold]"]
    assert [row["series"] for row in strict_json(cli("rate", "--json").stdout)["series"]] == names


def test_a_picture_and_a_word_about_series_that_have_gone(cli):
    rows = [f"{name},{t},{2**t}" for name in "abc" for t in range(5)]
    Path("t.csv").write_text("\n".join(["disk,t,y", *rows]))
    cli("train", "t.csv", "--no-report")

    done = cli("train", "t.csv", "--by", "disk", "--where", "disk=b", "--plot", "b.svg")

    assert "has 1 series, and the last had 3" in done.stderr
    assert "b: doubling every unit of t" in Path("b.svg").read_text()


def test_a_retrain_keeps_the_kind_of_time(cli, tmp_path):
    rows = "".join(f"{1_800_000_000 + 86_400 * day},{2**day}\n" for day in range(6))
    (tmp_path / "disk.csv").write_text("timestamp,used\n" + rows)

    def doubling_time(*options):
        done = cli("train", "disk.csv", "--no-report", "--csv", *options)
        assert done.returncode == 0, done
        return float(next(csv.DictReader(done.stdout.splitlines()))["doubling_time"])

    assert doubling_time("--date-format", "number") == pytest.approx(86_400)
    assert doubling_time() == pytest.approx(86_400)
    with pytest.raises(ModelError, match="dated=False"):
        train("disk.csv").export("models/disk")
    assert doubling_time("--date-format", "unix", "--force") == pytest.approx(1)


def test_the_help_lists_an_options_choices(cli):
    assert "auto|cpu|gpu" in cli("train", "--help").stdout
