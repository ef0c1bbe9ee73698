"""pyproject.toml declares the libraries that the package imports, and no others."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
# These are imported only by functions that say which extra to install.
OPTIONAL = {"bambi"}


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def modules_used(node):
    """Those in an import, and one that xarray or pandas is told to load by `engine=`."""
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, level=0):
            return [module]
        case ast.Call(func=ast.Attribute(attr=call), keywords=keywords) if call.startswith(("open_", "read_", "to_")):
            return [one.value.value for one in keywords if one.arg == "engine" and isinstance(one.value, ast.Constant)]
    return []


def test_the_dependencies_are_the_libraries_in_use():
    trees = [ast.parse(file.read_text("utf-8")) for file in (ROOT / "bayes_ordinal").rglob("*.py")]
    modules = {name.partition(".")[0] for tree in trees for node in ast.walk(tree) for name in modules_used(node)}
    modules -= {*sys.stdlib_module_names, "bayes_ordinal"}
    owners = packages_distributions()
    used = {canonical(owners.get(module, [module])[0]) for module in modules}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(map(canonical, project["dependencies"])) == used - OPTIONAL
    assert set(project["optional-dependencies"]) >= OPTIONAL
