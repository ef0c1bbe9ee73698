"""Rules of the code's shape that no linter holds."""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "bayes_ordinal"
RESULT_CLASSES = {"Fit", "WaldFit", "GeeFit", "DeltaResult"}
ENGINE_NAMES = {"NUTS", "Wald", "GEE", "nuts", "wald", "gee"}


def asks_which_engine(node):
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
        return not RESULT_CLASSES.isdisjoint(re.findall(r"\w+", ast.unparse(node.args[1])))
    if isinstance(node, ast.MatchClass):
        return ast.unparse(node.cls) in RESULT_CLASSES
    if isinstance(node, ast.Compare):
        text = ast.unparse(node)
        named = any(isinstance(part, ast.Constant) and part.value in ENGINE_NAMES for part in ast.walk(node))
        return named or bool(re.search(r"\.engine\b(?!\])|\btype\((result|fit)\)", text))
    return False


@pytest.mark.parametrize(
    "code", ["isinstance(r, Fit | WaldFit)", "r.engine == name", "name in ('GEE', 'Wald')", "type(result) is kind"]
)
def test_the_rule_sees_each_way_to_ask(code):
    assert asks_which_engine(ast.parse(code, mode="eval").body)


def test_only_results_and_engines_ask_which_engine_made_a_result():
    # Analysis files and the command line hold the user's choice of an engine, before there is any result.
    exempt = [PACKAGE / name for name in ("results", "inference", "io/analysis", "cli")]
    files = [file for file in PACKAGE.rglob("*.py") if not any(map(file.is_relative_to, exempt))]
    nodes = [(file, node) for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    assert len(files) > 100
    assert [f"{file.relative_to(PACKAGE)}:{node.lineno}" for file, node in nodes if asks_which_engine(node)] == []
    assert not re.search(r"\.engine\s*(==|!=|in\b)", (PACKAGE / "reporting/templates/report.html").read_text("utf-8"))
