"""The effect of setting one variable to another value for everyone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_ordinal.data.levels import plain
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.averaging.averager import Averager
from bayes_ordinal.estimands.averaging.curves import finite
from bayes_ordinal.estimands.estimand import Estimand
from bayes_ordinal.estimands.population.cells import (
    Cells,
    Rows,
    find_cells,
    names_in,
    stated_in,
    values_of,
    with_schedule,
)
from bayes_ordinal.estimands.population.derived import refuse_derived
from bayes_ordinal.estimands.population.interactions import interaction_notes, split_by_time
from bayes_ordinal.estimands.predictors import given_values
from bayes_ordinal.estimands.probabilities import Cumulative
from bayes_ordinal.estimands.scales import Measure, at_cuts, choose_measure, cut_places
from bayes_ordinal.estimands.targets import Target, choose_target
from bayes_ordinal.estimands.tidy import beyond_the_data
from bayes_ordinal.model.design import typed
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.result import Result, tails
from bayes_ordinal.results.table import Table


def _two_codes(spec: Spec, variable: str) -> list | None:
    """The lower and the higher value of a numeric predictor that holds just two, as an arm often does."""
    if variable in spec.encoder.factors or len(held := spec.data[variable].unique()) != 2:
        return None
    return sorted(map(plain, held))


def _conditions(spec: Spec, variable: Any, values: Any) -> list | None:
    """The values to set, the reference first. None stands for each row's own value, and one unit more."""
    timed = spec.study.timed
    variables = spec.encoder.predictors + (timed if len(timed) > 1 else [])
    if not isinstance(variable, str) or variable not in variables:
        raise unknown("predictor in the formula named", variable, dict.fromkeys(variables))
    if values is not None:
        chosen = values_of(spec, variable, values)
        if isinstance(values, set | Mapping) or len(chosen) < 2 or len(set(chosen)) < len(chosen):
            raise InputError(f"values= takes two different values of {variable!r}, as (from, to); got {values!r}.")
        return chosen
    if variable in spec.encoder.factors:
        return spec.encoder.factors[variable]
    if variable == spec.study.occasion and len(timed) > 1:
        return spec.study.visits
    # Adding 1 to each row's own code would move half of them to an arm that does not exist.
    codes = _two_codes(spec, variable)
    return codes if codes and codes[1] - codes[0] == 1 else None


@dataclass(frozen=True)
class Question:
    """A checked request for a contrast. `conditions` has a row of settings for each, unless the move is one unit."""

    result: Result
    target: Target
    variable: str
    conditions: pd.DataFrame | None
    measure: Measure
    cells: Cells
    remarks: list[str]  # on the interactions that are averaged over, and those that the model lacks

    @property
    def axes(self) -> dict[str, list]:
        name = self.variable
        old, *new = [name, f"{name} + 1"] if self.conditions is None else self.conditions[name].tolist()
        return {"contrast": [f"{value} vs {old}" for value in new]} | self.measure.axis

    @property
    def notes(self) -> list[str]:
        notes = list(self.remarks)
        if self.conditions is not None:
            notes += beyond_the_data(self.result.spec, self.conditions)
        elif (given := given_values(self.result.spec, self.variable)) and (np.diff(given) != 1).any():
            notes.append(
                f"This is one unit of {self.variable}. To compare values that occur, give values={tuple(given)}."
            )
        return notes

    def _moved(self, rows: Rows) -> Iterator[Rows]:
        if self.conditions is None:
            own = typed(rows.frame, Uses((self.variable,)), {})[self.variable].to_numpy()
            settings = [{self.variable: own}, {self.variable: own + 1}]
        else:
            settings = self.conditions.to_dict("records")
        for setting in settings:
            frame = rows.frame.copy(deep=False)
            for name, value in setting.items():
                frame[name] = value
            yield rows._replace(frame=frame)

    def scores(self, averager: Averager, rows: Rows) -> list[np.ndarray]:
        """Under each condition: set x cell x cut or category."""
        return [self.measure.score(averager.mean(self.measure.curve, moved)) for moved in self._moved(rows)]

    def _compared(self, averager: Averager, rows: Rows) -> np.ndarray:
        old, *new = self.scores(averager, rows)
        return np.stack([self.measure.compare(scores, old) for scores in new], axis=2)

    def estimand(self, scale: str, cumulative: Cumulative) -> Estimand:
        measure, variable = self.measure, self.variable
        legend = "Probabilities are averaged over each cell's rows, and then compared."
        if self.target.name == "conditional" and scale != "superiority":
            legend = "Rows are compared like with like, and then averaged."
        values = None if self.conditions is None else self.conditions[variable].tolist()
        facts = {"scale": scale, "variable": variable, "cumulative": cumulative, "null": measure.null, "values": values}
        remarks = [measure.definition, *self.notes] if measure.definition else self.notes
        quantity = f"{measure.words} for {variable}"
        return Estimand(
            self.target, self.cells, self._compared, self.axes, measure.interval, quantity, facts, [legend], remarks
        )


def _side(scale: Any, cumulative: Cumulative, cut: Any) -> Cumulative:
    """A difference or ratio at a cut is of the higher ratings, as an odds ratio is, unless the lower are asked for."""
    if cut is not None and cumulative is False and scale in ("difference", "ratio"):
        return "above"
    return cumulative


def measure_of(result: Result, target: Target, scale: Any, cumulative: Cumulative, cut: Any) -> Measure:
    measure = choose_measure(result.spec, target, scale, _side(scale, cumulative, cut))
    return measure if cut is None else at_cuts(measure, cut_places(result.spec, cut, result.stated))


def ask(
    result: Result, target: Target, variable: str, newdata: Any, values: Any, by: Any, at: Any, measure: Measure
) -> Question:
    spec, names, stated = result.spec, names_in(by), stated_in(at)
    chosen = _conditions(spec, variable, values)
    conditions = None if chosen is None else with_schedule(spec, pd.DataFrame({variable: chosen}))
    moved = [] if conditions is None else list(conditions)
    if clash := [name for name in stated if name in (variable, *moved)]:
        raise InputError(f"The contrast moves {clash[0]!r}, so at= cannot set it. Use values=(from, to).")
    refuse_derived(spec, moved or [variable], [*moved, *stated])
    if by is None or names:
        names, stated = split_by_time(spec, variable, newdata, names, stated)
    cells = find_cells(spec, target, newdata, names, stated, moved)
    return Question(result, target, variable, conditions, measure, cells, interaction_notes(spec, variable, cells))


def contrast(
    result: Result,
    variable: str,
    newdata: Any = None,
    *,
    target: str | None = None,
    scale: str = "odds_ratio",
    values: Sequence | None = None,
    u: float | Mapping[str, Any] = 0,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    cumulative: Cumulative = False,
    cut: str | Sequence[str] | None = None,
    margin: float | None = None,
    prob: float = 0.95,
) -> Table:
    """The effect of setting `variable` to each level, against its reference, for the whole reference population.

    A variable that interacts with time gets a result for each visit, unless `at` names time, or ``by=[]`` asks for the
    average over it. A `Fit` adds `prob_above`, the posterior probability that the effect exceeds the margin; Wald and
    GEE add a two-sided `p`.
    `newdata`, `target`, `u`, `by` and `at` are as in `probabilities`, but the rows of `newdata` are averaged.

    :param scale: ``"odds_ratio"`` (of Y > k) or ``"link"``, by cut; ``"difference"`` or ``"ratio"`` of
        probabilities, by category; or ``"superiority"``, the chance of the higher of two independent ratings.
    :param values: ``(from, to)``. By default a number moves one unit up: from the lower code to the higher if it
        holds just two, such as 0 and 1 or 1 and 2, and else from each row's own value.
    :param cumulative: for a difference or ratio, True compares P(Y <= k), and ``"above"`` compares P(Y > k).
    :param cut: keep only this cut, such as ``"mild|moderate"``, or a list of cuts. A difference or ratio there
        compares P(Y > k), unless `cumulative` is True.
    :param margin: the value to test against, on the contrast's scale. By default it is that of no effect.

    >>> result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    >>> bo.contrast(result, "temp", target="conditional")["estimate"].round(1).tolist()
    [21.4, 21.4, 21.4, 21.4]
    """
    chosen = choose_target(result, "contrast", target, u)
    measure = measure_of(result, chosen, scale, cumulative, cut)
    tails(prob)
    null = finite(measure.null if margin is None else margin, "margin=")
    low, high = {"log": (0, np.inf), "logit": (0, 1), "identity": (-np.inf, np.inf)}[measure.interval]
    if null.ndim or not low < null < high:
        raise InputError(
            f"margin= is one number on the {scale} scale, where {measure.null} is no effect; got {margin}."
        )
    question = ask(result, chosen, variable, newdata, values, by, at, measure)
    return question.estimand(scale, _side(scale, cumulative, cut)).table(result, prob, float(null))


def contrast_draws(
    fit: Fit,
    variable: str,
    newdata: Any = None,
    *,
    target: str | None = None,
    scale: str = "odds_ratio",
    values: Sequence | None = None,
    u: float | Mapping[str, Any] = 0,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    cumulative: Cumulative = False,
    cut: str | Sequence[str] | None = None,
) -> xr.DataArray:
    """The posterior draws behind `contrast`, by `chain`, `draw` and `row` of its table.

    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> bo.contrast_draws(fit, "treatment", target="population").shape
    (4, 1000, 3)
    """
    chosen = choose_target(fit, "contrast_draws", target, u)
    if not fit.has_draws:
        raise InputError(f"A {fit.engine} result has no draws. Use bo.contrast, or sample with model.fit().")
    question = ask(fit, chosen, variable, newdata, values, by, at, measure_of(fit, chosen, scale, cumulative, cut))
    return question.estimand(scale, cumulative).draws(fit)
