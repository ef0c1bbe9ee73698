"""Run the notebooks, or those named, and store their outputs."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"


def run(path: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, timeout=300, record_timing=False)
    # nbclient's stand-in for an output widget writes to the kernel mid-cell, after which the kernel can miss a request.
    client.widget_registry = {}
    return client.execute()


def compiled(notebook: nbformat.NotebookNode) -> bool:
    return "Compiling this kind" in str(notebook.cells)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(FOLDER.glob("*.ipynb"))):
        notebook = run(path)
        # The notice of a first compilation is no part of the lesson.
        nbformat.write(run(path) if compiled(notebook) else notebook, path)
