"""Sphinx's settings. The notebooks are shown with their stored outputs; the tests run them."""

import shutil
from pathlib import Path

import bayes_ordinal

project, release = "bayes_ordinal", bayes_ordinal.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc"]
exclude_patterns = ["_build", "jupyter_execute", "benchmark-tables.md"]
html_theme, html_title, html_show_copyright = "furo", project, False
html_static_path, html_css_files = ["_static"], ["manual.css"]
default_role, add_module_names, toc_object_entries_show_parents = "literal", False, "hide"
myst_heading_anchors = 3
nb_execution_mode, nb_ipywidgets_js = "off", {}
autodoc_typehints, autodoc_member_order = "none", "bysource"

# Sphinx reads nothing outside this folder.
_docs = Path(__file__).parent
shutil.rmtree(_docs / "notebooks", ignore_errors=True)
shutil.copytree(_docs.parent / "notebooks", _docs / "notebooks", ignore=shutil.ignore_patterns(".*"))
