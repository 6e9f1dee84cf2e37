"""The scripts in examples/ show what their docstrings say."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def example(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        return capsys.readouterr().out

    return run


def figure(label, output):
    return float(re.search(rf"{label}:? ([-\d.e]*\d)", output)[1])


def test_moores_law_on_the_bundled_data(example):
    output = example("moore_by_hand")
    assert figure("doubling time", output) == pytest.approx(2, abs=0.1)
    assert "diverged at step 1" in output
    assert figure("largest stable learning rate is", output) == pytest.approx(1.9 / 2000**2, 0.01)


def test_moores_law_on_the_reference_data(example, shared_data):
    output = example("moore_by_hand", shared_data / "moore.csv")
    assert "slope 0.34, factor 1.407" in output
    assert "doubling time 2.03" in output


def test_the_loss_curve(example, tmp_path):
    assert re.findall(r": ([\d.]+)", example("loss_curve")) == [
        "18.67",
        "4.67",
        "0.00",
        "4.67",
        "18.67",
    ]
    assert (tmp_path / "loss_curve.png").read_bytes().startswith(b"\x89PNG")


def test_models_by_hand(example):
    output = example("models_by_hand")
    assert output.startswith("1 -> 1.0\n[1, 2] -> [1.0, 3.0]\n")
    assert re.search(r"gives (\S+) and \1\n", output)
    assert "subclass: [1, 2] -> [1.0, 3.0]" in output
    assert (figure("slope =", output), figure("offset =", output)) == (3, 1)


def test_continuing_a_run(example):
    output = example("continue_training")
    assert figure("100 steps", output) < 4.5 < 4.85 < figure("100 more", output) < 5
    assert figure("100 more", output) == figure("one run of 200", output)
    assert figure("1,000,000 rows", output) == pytest.approx(5 * (1 - 0.98**200), abs=0.01)
    assert figure("and targets", output) > 0.999


def test_the_loss_surface(example, tmp_path):
    output = example("loss_surface")
    assert figure("loss", output) == pytest.approx(0.12, abs=0.01)
    assert figure("at first,", output) == pytest.approx(1e-4, rel=0.3)
    assert figure("from NumPy", output) < 1e-14
    assert (tmp_path / "loss_surface.png").read_bytes().startswith(b"\x89PNG")
