"""Power and assurance against the number of groups, by simulation."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from bayes_ordinal import limits
from bayes_ordinal.arguments import settled_seed, whole_number
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table
from bayes_ordinal.simulation.dropout import Dropout, as_dropout
from bayes_ordinal.simulation.executors import MOST_TRIALS, checked_trials, run_trials
from bayes_ordinal.simulation.power.table import ALTERNATIVES, power_table
from bayes_ordinal.simulation.power.template import Template, template_of
from bayes_ordinal.simulation.power.tested import hypothesis_of
from bayes_ordinal.simulation.power.trial import ENGINES, RESULTS, PowerTrial, Size
from bayes_ordinal.simulation.simulate import given, simulator_of
from bayes_ordinal.simulation.truth import design_frame, truth_of, unrated_spec

_MOST_SIZES = 100


def _counts(groups: Any) -> list[int]:
    counts = [whole_number(count, "groups", 2) for count in (groups if is_list_like(groups) else [groups])]
    if not counts:
        raise InputError("groups= takes the numbers of patients to try, such as [60, 120, 180].")
    limits.at_most(len(counts), _MOST_SIZES, "values of groups=", "Try fewer sizes.")
    return list(dict.fromkeys(counts))


def _analysis_options(parameters: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A fit's own options hold where the user gave none. Its weights belong to its data."""
    if not isinstance(parameters, Result):
        return dict(options)
    spec = parameters.spec
    return {**spec.options, "weights": None, "group_weights": None, **options, "reference": spec.references}


def _size(
    count: int, formula: str, template: Template, parameters: Any, options: Mapping[str, Any], dropout: Dropout | None
) -> Size:
    frame = template.repeated(count)
    truth = truth_of(formula, frame, parameters, options)
    spec = truth.spec
    if isinstance(parameters, Result):
        spec = unrated_spec(formula, frame, _analysis_options(parameters, options))
        if lacking := [name for name in truth.spec.layout.names if name not in spec.layout.names]:
            raise InputError(f"The design has no rows for the fit's {lacking[0]!r}. Give it the fit's factor levels.")
    simulator = simulator_of(truth, frame, dropout, spec.study.occasion)
    # True effects are over the planned trial's rows, while a fit's parameters keep their own centring and knots.
    planned = truth.plan.on(spec.with_encoding_of(truth.spec))
    return Size(count, spec, replace(truth, plan=planned), simulator)


def power(
    formula: str,
    design: Any,
    parameters: Any,
    *,
    levels: Sequence | None = None,
    groups: int | Sequence[int],
    term: str | None = None,
    contrast: Mapping[str, Any] | None = None,
    trials: int = 1000,
    engine: str = "wald",
    executor: Executor | None = None,
    seed: int | None = None,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    margin: float | None = None,
    dropout: Dropout | float | None = None,
    unit: str | None = None,
    link: str | None = None,
    subject: str | None = None,
    time: str | None = None,
    schedule: Sequence | None = None,
    reference: Mapping[str, Any] | None = None,
    nominal: str | None = None,
    scale: str | None = None,
    priors: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Table:
    """The share of simulated trials that reject, for each number of `groups`, with bias and coverage.

    :param design: a template, whose groups are repeated. Without a group term, each row is a group.
    :param parameters: as in `simulate`. With a `Fit`, each trial takes a posterior draw, which gives assurance.
    :param groups: the numbers of patients to try, over all arms.
    :param term: the coefficient to test. It can be left out only if the formula has one, apart from those of time.
    :param contrast: in place of `term`, the arguments of `bo.contrast` as a dict. Further keys, such as ``"cut"``
        or ``"category"``, choose one row of its table.
    :param engine: ``"wald"``, ``"gee"`` or ``"nuts"``. NUTS rejects when the posterior probability of lying beyond
        the margin exceeds 1 - alpha, or 1 - alpha / 2 on either side.
    :param executor: any `concurrent.futures` executor. By default a long run uses this machine's cores.
    :param alternative: ``"two-sided"``, or that the effect is ``"less"`` or ``"greater"`` than the margin.
    :param margin: the value tested against. By default it is that of no effect.
    :param dropout: a `Dropout`, or its rate alone.
    :param unit: the grouping to repeat. By default it is the one with the most groups.

    The other arguments are those of `Model`. A fit that fails is counted in `failed`, and as a non-rejection.

    >>> truth = {"low|high": 0, "treatment[treatment]": 2, "sd(Intercept | patient)": 1}
    >>> table = bo.power("y ~ treatment + (1 | patient)", bo.parallel_trial(2), truth, levels=["low", "high"],
    ...                  groups=[12, 100], trials=50, seed=1)
    >>> (table["estimate"] > 0.9).tolist()
    [False, True]
    """
    counts, trials, seed = _counts(groups), checked_trials(trials, 1, executor), settled_seed(seed)
    limits.at_most(trials * len(counts), MOST_TRIALS, "trials over all sizes", "Ask for fewer trials or sizes.")
    for kind, name, known in (("engine", engine, ENGINES), ("alternative", alternative, ALTERNATIVES)):
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, name, known)
    if not (isinstance(alpha, Real) and 0 < alpha < 0.5):
        raise InputError(f"alpha= is the test's level, between 0 and 0.5, such as 0.05; got {alpha!r}.")
    if priors and not RESULTS[engine].has_draws:
        raise InputError(f"engine={engine!r} uses no priors. Leave priors= out, or use engine='nuts'.")
    options = given(
        levels=levels, link=link, subject=subject, time=time, schedule=schedule, reference=reference, nominal=nominal,
        scale=scale, priors=priors,
    )  # fmt: skip
    template = template_of(formula, design_frame(design), unit, _analysis_options(parameters, options))
    if subject is not None and subject not in template.relabelled:
        raise InputError(f"Each trial needs new values of {subject!r}. Give it a group term, and name it as unit=.")
    rows = sum(counts) * len(template.frame) // len(template.order)
    limits.at_most(rows, limits.ROWS, "rows over all the sizes of trial", "Try fewer or smaller values of groups=.")
    leaving = as_dropout(dropout)
    sizes = [_size(count, formula, template, parameters, options, leaving) for count in counts]

    examples = [size.simulator.draw(np.random.default_rng(0)) for size in sizes]
    hypothesis = hypothesis_of(sizes[0].truth_in(examples[0]), term, contrast, RESULTS[engine], margin)
    uncertain = len(sizes[0].truth.sets.thresholds) > 1
    truths = [
        None if uncertain or hypothesis.varies else size.true_value(hypothesis, drawn)
        for size, drawn in zip(sizes, examples, strict=True)
    ]
    trial = PowerTrial(sizes, truths, hypothesis, engine, 1 - alpha * (1 if alternative == "two-sided" else 2), seed)
    trial.rehearse()
    outcomes = pd.DataFrame(run_trials(trial, trials * len(sizes), executor, progress))
    return power_table(outcomes.assign(groups=np.tile(counts, trials)), trial, alternative, template.unit, leaving)
