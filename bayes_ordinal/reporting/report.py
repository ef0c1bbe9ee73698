"""One HTML file that tells a result to a reader who runs no Python."""

import os
from pathlib import Path

import jinja2

from bayes_ordinal.atomic import writable, write_whole
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.data.notes import notes_without
from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.heterogeneity import group_effects
from bayes_ordinal.estimands.targets import id_columns
from bayes_ordinal.estimands.tidy import warnings_of
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import equation, facts, group_count, setting
from bayes_ordinal.reporting import tables as grids
from bayes_ordinal.reporting.describe import in_words
from bayes_ordinal.reporting.findings import Findings, gather
from bayes_ordinal.reporting.methods import assumptions, methods
from bayes_ordinal.reporting.pictures import pictures
from bayes_ordinal.reporting.questions import Contrasts
from bayes_ordinal.results.result import Result


def check_destination(path: str | os.PathLike[str]) -> None:
    writable(path)
    if Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"A report is HTML, so end {os.fspath(path)!r} in .html. A browser can print it as a PDF.")


def _sizes(spec: Spec) -> list[str]:
    return [group_count(spec.group_copies(place).sum(), group.name) for place, group in enumerate(spec.groupings)]


def _model_facts(result: Result) -> dict[str, list[str]]:
    """Notes on an id column may quote ids."""
    spec = result.stated
    subjects = () if spec.study.subjects is None else spec.study.subjects.columns
    stated = facts(spec.with_notes(notes_without(spec.notes, [*id_columns(spec), *subjects])))
    if not result.uses_priors:
        stated["Priors"] = ["None: this engine uses no prior."]
    if result.is_marginal and spec.groupings:
        stated["Equation"][0] = equation(spec.without_group_terms())
        stated["Groups"] = _sizes(spec)
    if spec.study.time is None and not spec.study.rivals:
        del stated["Time"]
    return stated


def render(findings: Findings, title: str | None, ids: bool) -> str:
    result, spec, prob = findings.result, findings.result.spec, findings.prob
    more, (shown, undrawn) = findings.background, pictures(findings)
    summary = grids.estimates(findings.summary, prob)
    cut = f"A row such as “{spec.layout.cuts[0]}” is the threshold, or cut, between two levels. It is not an effect."
    usual = findings.usual_tables()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    return environment.get_template("report.html").render(
        title=title or f"Analysis of {spec.outcome}",
        spec=spec,
        setting=setting(result.spec),
        engine=result.title,
        said={setting(spec), *warnings_of(result)},
        uncertainty=result.uncertainty(prob, ratios=True, sds=False),
        sizes=_sizes(spec),
        findings=findings,
        problems=[*result.cautions, *result.problems],
        checks=list(findings.checks.table.itertuples()),
        paragraphs=in_words(result, usual) if usual else [],
        facts=_model_facts(result),
        assumptions=assumptions(result),
        methods=methods(result, prob),
        pictures=shown,
        omitted={key: [*more.omitted.get(key, []), *undrawn.get(key, [])] for key in {*more.omitted, *undrawn}},
        counts=grids.counts(result.stated, more.by),
        summary=summary._replace(notes=[cut, *(note for note in summary.notes if note not in spec.notes)]),
        effects=[
            (effect.request.variable, grids.effects(effect.tables)) for effect in findings.effects if effect.tables
        ],
        shares=[grid for table in reversed(more.probabilities.values()) for grid in grids.shares(table)],
        spread=None if more.spread is None else grids.estimates(more.spread, prob),
        comparison=None if more.comparison is None else grids.engines(more.comparison, prob),
        individuals=grids.individuals(group_effects(result, prob=prob), prob) if ids else None,
    )


def write_report(findings: Findings, path: str | os.PathLike[str], title: str | None, ids: bool) -> None:
    with serial_blas():
        page = render(findings, title, ids)
    write_whole(path, page.encode(errors="xmlcharrefreplace"))


def report(
    result: Result,
    path: str | os.PathLike[str],
    *,
    contrasts: Contrasts = None,
    title: str | None = None,
    ids: bool = False,
    prob: float = 0.95,
) -> Path:
    """Write one self-contained HTML file: the answer, data, model, effects, other engines, checks and methods.

    :param contrasts: predictors, or dicts of `contrast`'s arguments, like ``{"variable": "dose", "values": [0, 5]}``.
        Each is given for both targets. Its ``"cut"`` is that of the headline, and its ``"margin"`` is judged there.
        By default the answer covers every predictor, the treatment first; a factor like the site is only named.
    :param ids: also list each group's own effect by its id. Without it the report holds no id.

    >>> import tempfile
    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     "Population-averaged" in bo.report(result, f"{folder}/pain.html").read_text("utf-8")
    True
    """
    check_destination(path)
    write_report(gather(result, contrasts, prob), path, title, ids)
    return Path(path)
