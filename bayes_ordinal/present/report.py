"""One HTML file that tells a result to a reader who runs no Python."""

import os
from dataclasses import replace
from pathlib import Path

import jinja2

from bayes_ordinal.core.threads import serial_blas
from bayes_ordinal.effects.heterogeneity import group_effects
from bayes_ordinal.effects.targets import id_columns
from bayes_ordinal.effects.tidy import warnings_of
from bayes_ordinal.errors import InputError
from bayes_ordinal.present import report_tables as grids
from bayes_ordinal.present.describe import in_words
from bayes_ordinal.present.findings import Contrasts, Findings, gather
from bayes_ordinal.present.report_methods import assumptions, methods, uses_priors
from bayes_ordinal.present.report_pictures import pictures
from bayes_ordinal.results.atomic import writable, write_whole
from bayes_ordinal.results.result import Result
from bayes_ordinal.spec.notes import notes_without
from bayes_ordinal.spec.statement import equation, facts, setting

_ENGINES = {"NUTS": "Bayesian (NUTS)", "Wald": "likelihood (Wald)", "GEE": "estimating equations (GEE)"}


def check_destination(path: str | os.PathLike[str]) -> None:
    writable(path)
    if Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"A report is HTML, so end {os.fspath(path)!r} in .html. A browser can print it as a PDF.")


def _paragraphs(findings: Findings) -> list[str]:
    """`describe` for the first question on each variable, with the sentences that they share said once."""
    texts = [in_words(findings.result, tables) for tables in findings.usual_tables()]
    return [texts[0][0], *(paragraph for text in texts for paragraph in text[1:-1]), texts[0][-1]] if texts else []


def _model_facts(result: Result) -> dict[str, list[str]]:
    """Notes on an id column may quote ids."""
    spec = result.model.spec
    stated = facts(replace(spec, notes=tuple(notes_without(spec.notes, id_columns(spec)))))
    if not uses_priors(result):
        stated["Priors"] = ["None: this engine uses no prior."]
    if result.engine == "GEE" and spec.groupings:
        stated["Equation"][0] = equation(replace(spec, encoder=replace(spec.encoder, groupings=())))
        stated["Groups"] = [line.partition(", with normal effects")[0] for line in stated["Groups"]]
    if spec.time is None:
        del stated["Time"]
    return stated


def render(findings: Findings, title: str | None, ids: bool) -> str:
    result, spec, prob = findings.result, findings.result.spec, findings.prob
    more, (shown, undrawn) = findings.background, pictures(findings)
    summary = grids.estimates(findings.summary, prob)
    cut = f"A row such as “{spec.layout.cuts[0]}” is the threshold, or cut, between two levels. It is not an effect."
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    return environment.get_template("report.html").render(
        title=title or f"Analysis of {spec.outcome}",
        spec=spec,
        setting=setting(result.spec),
        engine=_ENGINES[result.engine],
        sizes=[(int(spec.group_copies(place).sum()), group.name) for place, group in enumerate(spec.groupings)],
        findings=findings,
        problems=[text.removeprefix("Warning: ") for text in warnings_of(result)],
        checks=list(findings.checks.table.itertuples()),
        paragraphs=_paragraphs(findings),
        facts=_model_facts(result),
        assumptions=assumptions(result),
        methods=methods(result, prob),
        pictures=shown,
        omitted={key: [*more.omitted.get(key, []), *undrawn.get(key, [])] for key in {*more.omitted, *undrawn}},
        counts=grids.counts(result.model.spec, more.by),
        summary=summary._replace(notes=[cut, *(note for note in summary.notes if note not in spec.notes)]),
        effects=[(effect.question["variable"], grids.effects(effect.tables)) for effect in findings.effects],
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
        Each is given for both targets. By default, the first four predictors other than time.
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
