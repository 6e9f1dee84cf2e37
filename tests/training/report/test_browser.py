"""Lays the page out in headless Chromium, at the widths of a desktop and of a phone."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

DESKTOP, PHONE = 1280, 360
FIGURES = {"weekly": 8, "milliseconds": 5, "huge": 6, "many": 17}
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="module")
def layouts(page_of, tmp_path_factory):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("there is no Chromium on PATH")
    pages = {kind: html.escape(page_of(kind)) for kind in FIGURES}
    frames = (
        f'<iframe id="{kind} {width}" width="{width}" height="800" srcdoc="{page}"></iframe>'
        for kind, page in pages.items()
        for width in (DESKTOP, PHONE)
    )
    script = Path(__file__).with_name("measure.js").read_text()
    folder = tmp_path_factory.mktemp("browser")
    host = folder / "frames.html"
    host.write_text(f'<meta charset="utf-8"><script>{script}</script>{"".join(frames)}', "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS, *as_root, f"--user-data-dir={folder}/profile", "--dump-dom"]
    done = subprocess.run([*command, host.as_uri()], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(unquote(re.search("<body>(.*)</body>", done.stdout)[1]))


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("kind", FIGURES)
def test_the_page_fits_and_its_charts_are_legible(layouts, kind, width):
    layout = layouts[f"{kind} {width}"]
    assert layout["width"] == width
    assert layout["figures"] == FIGURES[kind]
    assert (layout["columns"] == 1) == (width == PHONE)
    assert layout["faults"] == []
