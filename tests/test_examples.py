"""The notebooks, the Python in the README and the docs, and the docstrings' examples all run."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_ordinal as bo
from scripts.run_notebooks import run

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]
MODULES = [found.name for found in pkgutil.walk_packages(bo.__path__, "bayes_ordinal.") if "__main__" not in found.name]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_without_a_warning_from_a_library(path):
    outputs = [output for cell in run(path).cells for output in cell.get("outputs", [])]
    said = "".join(output.text for output in outputs if output.get("name") == "stderr")
    assert outputs
    assert set(re.findall(r"(\w*Warning):", said)) <= {"FitWarning"}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_is_stored_with_outputs_and_no_paths(path):
    text = path.read_text()
    assert '"output_type"' in text
    assert not re.search(r'[" ]/(tmp|home|root|work|Users)/|site-packages', text)


@pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "error::FutureWarning", "ignore::bayes_ordinal.FitWarning"
)
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_page_runs_without_a_warning_from_a_library(page):
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), names)
    assert names["bo"] is bo


def test_docstring_examples():
    modules = map(importlib.import_module, MODULES)
    results = [doctest.testmod(module, extraglobs={"bo": bo, "np": np, "pd": pd}, verbose=False) for module in modules]
    assert sum(result.attempted for result in results) > 50
    assert not any(result.failed for result in results)


def test_every_public_name_has_an_example():
    things = [getattr(module, name) for module in (bo, bo.datasets) for name in module.__all__]
    things += vars(bo.plot).values()
    assert [thing for thing in things if callable(thing) and ">>>" not in (thing.__doc__ or "")] == []


def test_every_public_name_is_in_the_api_page():
    listed = re.findall(r"^\.\. auto\w+:: (?:bayes_ordinal\.)?(\w+)", (ROOT / "docs" / "api.md").read_text(), re.M)
    assert set(listed) == set(bo.__all__)
