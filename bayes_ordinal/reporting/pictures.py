"""The report's pictures, as images inside the page."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from bayes_ordinal import plot
from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.estimands.predictors import is_nuisance, of_interest
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.plot.arms import stacked_table
from bayes_ordinal.plot.style import Figure
from bayes_ordinal.reporting.background import or_omitted
from bayes_ordinal.reporting.findings import Findings
from bayes_ordinal.results.guards import has_draws

_DPI = 150
_MOST_COEFFICIENTS, _MOST_TRACES = 12, 3


class Picture(NamedTuple):
    source: str
    width: int  # in CSS pixels, at which the letters are as large as the text's
    height: int
    title: str
    caption: str


# By name: the section, the title and how to read it.
_WORDS = {
    "stacked": ("answer", "What the model expects.", "The population-averaged share of each rating."),
    "observed": ("data", "The ratings as observed.", "No model is involved."),
    "forest": ("comparison", "Do the methods agree?", "Compare only intervals of the same target."),
    "predictive": ("checks", "Does the model reproduce the data?", "Most bars should end inside their intervals."),
    "per_cut": ("checks", "Is each effect the same at every cut?", "The observed effects should follow the model's."),
    "normality": ("checks", "Are the group effects normal?", "The draws should stay near the line."),
    "traces": ("checks", "Do the chains agree?", "These are the parameters with the highest R-hat."),
}


def _by_interest(spec: Spec, coefficients: list[str]) -> list[str]:
    """Those of the main predictors first, and without those of nuisance factors unless there are no others."""
    reads = dict(zip(spec.encoder.fixed.names, spec.encoder.fixed.variables, strict=True))
    main = set(of_interest(spec))
    wanted = [name for name in coefficients if not any(is_nuisance(spec, column) for column in reads.get(name, ()))]
    return sorted(wanted or coefficients, key=lambda name: main.isdisjoint(reads.get(name, ())))


def _wanted(findings: Findings) -> Iterator[tuple[str, Callable[[], Figure]]]:
    """The name of each picture that suits this result, and what draws it."""
    result, spec, comparison = findings.result, findings.result.spec, findings.background.comparison
    if shares := findings.background.probabilities:
        yield "stacked", partial(stacked_table, result, shares["population"])
    yield "observed", partial(plot.observed, result, by=findings.background.by)
    if comparison is not None:
        names = _by_interest(spec, list(comparison["parameter"].unique()))[:_MOST_COEFFICIENTS]
        yield "forest", partial(plot.forest, comparison, parameters=names)
    if not result.is_marginal:
        yield "predictive", partial(plot.predictive, result, seed=0)
    if spec.encoder.fixed.names and len(spec.levels) > 2:
        yield "per_cut", partial(plot.per_cut, result)
    if result.has_group_effects:
        yield "normality", partial(plot.normality, result)
    if has_draws(result):
        worst = sorted(np.argsort(-result.r_hat)[:_MOST_TRACES])
        yield "traces", partial(plot.traces, result, [spec.layout.names[place] for place in worst])


def _pixels(figure: Figure) -> Image.Image:
    """`savefig` would go through the whole figure twice."""
    figure.set(dpi=_DPI, facecolor="white")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _source(image: Image.Image) -> str:
    image.save(content := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def pictures(findings: Findings) -> tuple[dict[str, list[Picture]], dict[str, list[str]]]:
    """By section: the pictures, and the reasons for any that this result cannot give."""
    images, found, omitted = dict[str, Image.Image](), dict[str, list[Picture]](), dict[str, list[str]]()
    for name, draw in _wanted(findings):
        section, title, _ = _WORDS[name]
        with or_omitted(omitted.setdefault(section, []), f"The picture “{title.removesuffix('.')}”"):
            images[name] = _pixels(draw())
    for (name, image), source in zip(images.items(), thread_map(_source, [*images.values()]), strict=True):
        section, title, caption = _WORDS[name]
        width, height = (round(96 * pixels / _DPI) for pixels in image.size)
        found.setdefault(section, []).append(Picture(source, width, height, title, caption))
    return found, omitted
