import ast
import graphlib
import inspect
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest

from growthcast.model import load
from growthcast.serving import Client
from growthcast.training import Fit, backtest, train
from growthcast.training.by_hand import Descent

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
MAY_IMPORT = {
    "model": set(),
    "training": {"model"},
    "serving": {"model"},
    "cli": {"model", "training", "serving"},
}


def imports(part):
    for path in (ROOT / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    used = {name.split(".")[1] for name in imports(part) if name.startswith("growthcast.")}
    assert used - {part} == MAY_IMPORT[part]


def test_no_module_imports_itself_in_a_circle():
    """Imports that wait inside a function or for the type checker count too."""
    paths = {
        ".".join(["growthcast", *path.relative_to(ROOT).with_suffix("").parts]): path
        for part in MAY_IMPORT
        for path in (ROOT / part).rglob("*.py")
        if path.stem != "__init__"
    }
    needs = {
        module: {
            name
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if name in paths
        }
        for module, path in paths.items()
    }
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(paths)


def test_the_declared_dependencies_are_the_ones_imported():
    def plain(name):
        return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")

    declared = set(map(plain, PROJECT["project"]["dependencies"]))
    modules = {name.split(".")[0] for part in MAY_IMPORT for name in imports(part)}
    modules -= {*sys.stdlib_module_names, "growthcast"}
    providers = packages_distributions()
    used = {module: declared.intersection(map(plain, providers[module])) for module in modules}

    assert [module for module in used if not used[module]] == []
    assert declared - set().union(*used.values()) == set()


def test_the_wheel_lists_every_package():
    found = {
        ".".join(["growthcast", *path.parent.relative_to(ROOT).parts])
        for part in MAY_IMPORT
        for path in (ROOT / part).rglob("__init__.py")
    }
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == found


def test_the_public_functions_can_be_inspected():
    """`inspect.signature` evaluates annotations, and some name what is imported late or never."""
    methods = (inspect.getmembers(kind, inspect.isfunction) for kind in (Fit, Client, Descent))
    for function in (train, backtest, load, *(method for _, method in chain(*methods))):
        assert inspect.signature(function).parameters
