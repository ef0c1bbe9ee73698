"""Private calls stay in one folder, and a cache key covers every file that goes into its code."""

import ast
import sys
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.compute.compile.pytensor_settings import our_pytensor
from bayes_ordinal.compute.sources import PACKAGE, imported_by, source_files
from bayes_ordinal.inference.density.density import NOT_IN_THE_GRAPH, POSTERIOR, Density
from bayes_ordinal.results.plan import choose_plan

LIBRARIES = ("llvmlite", "numba", "nutpie", "pytensor")
PUBLIC = {
    "numba", "numba.boolean", "numba.float64", "numba.int64", "numba.types", "numba.void",
    "numba.extending.register_jitable", "nutpie", "pytensor.tensor",
}  # fmt: skip
# What these offer without an import.
PRIVATE_WORDS = {"vm", "jit_fn", "py_func", "overloads", "no_cpython_wrapper", "return_raw_trace", "get_arrow_trace"}


@pytest.fixture(scope="module")
def nodes():
    return {file: list(ast.walk(ast.parse(file.read_text("utf-8")))) for file in PACKAGE.rglob("*.py")}


def imported_names(node, file):
    if isinstance(node, ast.ImportFrom):
        package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
        module = resolve_name("." * node.level + (node.module or ""), package)
        return [f"{module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def private_parts(node, file):
    found = [name for name in imported_names(node, file) if name.split(".")[0] in LIBRARIES and name not in PUBLIC]
    if isinstance(node, ast.Attribute):
        found += PRIVATE_WORDS & {node.attr}
    if isinstance(node, ast.keyword):
        found += PRIVATE_WORDS & {node.arg}
    return found


def test_only_one_folder_uses_the_private_parts_of_the_compilers_and_the_sampler(nodes):
    users = {file for file, its in nodes.items() if any(private_parts(node, file) for node in its)}
    assert {file.parent for file in users} == {PACKAGE / "compute/compile"}, users


def test_the_search_for_imports_finds_all_that_python_does(nodes):
    for file, its in nodes.items():
        names = [name for node in its for name in imported_names(node, file)]
        for parts in (name.split(".") for name in names if name.startswith("bayes_ordinal")):
            paths = [PACKAGE.joinpath(*parts[1:]), PACKAGE.joinpath(*parts[1:-1])]
            files = [one for path in paths for one in (path / "__init__.py", path.with_suffix(".py")) if one.is_file()]
            assert files[0] in imported_by(file), (file, parts)


def test_no_file_that_is_left_out_of_the_key_runs_while_the_graph_is_built(monkeypatch):
    formula = "y ~ age + (1 + week | patient) + (1 | site)"
    data = trial().assign(site=lambda rows: rows.index % 7)
    model = bo.Model(formula, data, nominal="~ treatment", scale="~ week")
    problem, ran = Density.of(choose_plan(model.spec), POSTERIOR).problem, set()
    with our_pytensor():
        graph = import_module("bayes_ordinal.inference.density.graph")
        monkeypatch.setattr(graph, "numba_function", lambda inputs, outputs: None)
        sys.setprofile(lambda frame, event, argument: ran.add(frame.f_code.co_filename))
        try:
            graph.density_function(problem)
        finally:
            sys.setprofile(None)
    ours = {file for file in map(Path, ran) if file.is_relative_to(PACKAGE)}
    assert PACKAGE / "inference/density/problem.py" in ours
    assert ours <= set(source_files("inference/density/graph.py", apart_from=NOT_IN_THE_GRAPH))
