"""Ratings for a design, from known parameters or a fit."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.arguments import settled_seed
from bayes_ordinal.estimands.targets import id_columns, refuse_crossing
from bayes_ordinal.model.design import Design, group_ids
from bayes_ordinal.model.families import Family
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import group_shift
from bayes_ordinal.results.ratings import draw_ratings
from bayes_ordinal.simulation.dropout import Dropout, Leaving, as_dropout, leaving_of
from bayes_ordinal.simulation.truth import Truth, complete_ids, design_frame, truth_of


class Simulated(NamedTuple):
    chosen: int  # the place of the set of parameters
    effects: list[np.ndarray]  # by grouping: group x effect
    y: np.ndarray
    stays: np.ndarray


class Simulator(NamedTuple):
    """All that is the same from one simulated data set to the next."""

    family: Family
    parameters: Parameters
    design: Design
    codes: Sequence[np.ndarray]
    leaving: Leaving | None = None

    def draw(self, rng: np.random.Generator) -> Simulated:
        """One of the sets of parameters, a new effect for each group, and the ratings."""
        chosen = int(rng.integers(len(self.parameters.thresholds)))
        parameters = self.parameters.take(chosen)
        effects = [
            rng.standard_normal((code.max() + 1, len(root))) @ root.T
            for code, root in zip(self.codes, parameters.roots, strict=True)
        ]
        shift = group_shift(self.design, self.codes, effects)
        y = draw_ratings(self.family, parameters, self.design, shift, rng).astype(int)
        return Simulated(chosen, effects, y, self.leaving.stays(y, rng) if self.leaving else np.ones(len(y), bool))


def simulator_of(truth: Truth, frame: pd.DataFrame, dropout: Dropout | None, time: str | None) -> Simulator:
    spec = truth.spec
    design = spec.encoder.design(frame)
    ids = complete_ids(frame, id_columns(spec))
    refuse_crossing(truth, design)
    codes = [group_ids(ids, group.columns).codes.astype(np.int64) for group in spec.groupings]
    leaving = None if dropout is None else leaving_of(dropout, spec, frame, time or spec.study.occasion)
    return Simulator(spec.family, truth.parameters, design, codes, leaving)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def simulate(
    formula: str,
    design: Any,
    parameters: Any,
    *,
    levels: Sequence | None = None,
    link: str | None = None,
    seed: int | None = None,
    dropout: Dropout | float | None = None,
    subject: str | None = None,
    time: str | None = None,
    schedule: Sequence | None = None,
    reference: Mapping[str, Any] | None = None,
    nominal: str | None = None,
    scale: str | None = None,
) -> pd.DataFrame:
    """A copy of `design` with a simulated rating in each row. Every group gets a new effect.

    :param parameters: a value for each parameter by name, as in a summary; or a result, which brings its own levels
        and link. A `Fit` gives one posterior draw, and a `WaldFit` its estimates.
    :param link: ``"logit"`` unless it is given or comes from a result.
    :param dropout: a `Dropout`, or its rate alone. A missed visit keeps its row, with no rating.

    The other arguments are those of `Model`.

    >>> design = pd.DataFrame({"patient": [1, 1, 2, 2], "dose": [0, 1, 0, 1]})
    >>> truth = {"low|high": 20, "dose": 40, "sd(Intercept | patient)": 1}
    >>> bo.simulate("y ~ dose + (1 | patient)", design, truth, levels=["low", "high"], seed=1)["y"].tolist()
    ['low', 'high', 'low', 'high']
    """
    frame, rng = design_frame(design), np.random.default_rng(settled_seed(seed))
    options = given(
        levels=levels, link=link, subject=subject, time=time, schedule=schedule, reference=reference, nominal=nominal,
        scale=scale,
    )  # fmt: skip
    truth = truth_of(formula, frame, parameters, options)
    drawn = simulator_of(truth, frame, as_dropout(dropout), time).draw(rng)
    ratings = pd.Categorical.from_codes(np.where(drawn.stays, drawn.y, -1), truth.spec.levels, ordered=True)
    return (design if isinstance(design, pd.DataFrame) else frame).assign(**{truth.spec.outcome: ratings})
