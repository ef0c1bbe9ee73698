"""The binary, linear and multinomial mixed models that are often fitted to ratings instead, through Bambi."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ordinal.arguments import whole_number
from bayes_ordinal.data.levels import median_cut
from bayes_ordinal.errors import FitWarning, InputError, listing, unknown
from bayes_ordinal.model.build import build_spec
from bayes_ordinal.model.layout import pairs
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import level_order, references, rows_used
from bayes_ordinal.results.fit import MOST_R_HAT
from bayes_ordinal.results.guards import spec_of_model
from bayes_ordinal.results.result import tails
from bayes_ordinal.results.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Alternatives:
    """What `bo.alternatives` returns. Each field goes by `"binary"`, `"linear"` and `"multinomial"`.

    `models` are Bambi's, `idata` their posteriors, and `assumptions` says what each assumes or discards.

    >>> model = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain"))
    >>> bo.alternatives(model, seed=1).idata["linear"]["posterior"]["sigma"].mean()  # doctest: +SKIP
    """

    models: Mapping[str, Any]
    idata: Mapping[str, Any]
    assumptions: Mapping[str, str]
    spec: Spec
    draws: Mapping[tuple[str, str, str], np.ndarray]  # chain x draw, by model, coefficient and scale
    problems: tuple[str, ...]

    def summary(self, prob: float = 0.95) -> Table:
        """Each model's coefficients, under the ordinal model's names, with the scale that they are on."""
        spec = self.spec
        rows = [
            (*key, values.mean(), values.std(ddof=1), *np.quantile(values, tails(prob)))
            for key, values in self.draws.items()
        ]
        table = Table(rows, columns=["model", "term", "scale", "estimate", "std_error", "lower", "upper"])
        caption = [
            f"Posterior means, sds and {prob * 100:g}% intervals of three alternatives to {spec.formula}",
            f"{spec.outcome}: {level_order(spec)}; reference levels: {references(spec)}",
            "Coefficients are conditional on any group effects. Their scales differ, so compare signs, not sizes.",
        ]
        notes = [f"{name.capitalize()}: {text}" for name, text in self.assumptions.items()]
        if any(map(pairs, spec.groupings)):
            notes.append("Group effects are independent here: Bambi has no correlation.")
        if spec.design.nominal is not None:
            notes.append("Terms of nominal= are ordinary predictors here.")
        if spec.design.scale is not None:
            notes.append("Terms of scale= are left out.")
        notes += [f"Priors are weak defaults. Rows: {rows_used(spec)}.", *(f"Warning: {p}" for p in self.problems)]
        return table.set_index(["model", "term"]).captioned(caption, notes, target="conditional")

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _cut_place(spec: Spec, cut: str | None) -> int:
    if cut is None:
        return median_cut(spec.counts)
    if cut not in spec.layout.cuts:
        raise unknown("cut", cut, spec.layout.cuts)
    return spec.layout.cuts.index(cut)


def _assumptions(spec: Spec, place: int) -> dict[str, str]:
    low, high = listing(spec.levels[: place + 1]), listing(spec.levels[place + 1 :])
    return {
        "binary": f"models {high} against {low}. It discards every difference within each side, so it loses "
        "precision, and its answer depends on the cut.",
        "linear": f"scores the levels 0 to {len(spec.levels) - 1}. It assumes that they are equally spaced and that "
        "errors are normal with one variance, and it can predict scores off the scale.",
        "multinomial": f"sets each level against {listing(spec.levels[:1])}. It discards the order, so it needs "
        f"{len(spec.levels) - 1} coefficients for each term, and as many independent effects for each group.",
    }


def _sample(model: Any, **options: Any) -> Any:
    """Without the libraries' own remarks, which `_doubts` replaces."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module="bambi")
            return model.fit(inference_method="nutpie", target_accept=0.9, compute_convergence_checks=False, **options)
    finally:
        logging.disable(before)


def _doubts(name: str, idata: Any, draws: list[np.ndarray]) -> list[str]:
    from arviz_stats.base import array_stats

    found = []
    if divergences := int(idata["sample_stats"]["diverging"].sum()):
        found.append(f"{divergences:,} draws of the {name} model diverged. Refit it with a higher target_accept.")
    if len(draws[0]) > 1 and not (r_hat := array_stats.rhat(np.array(draws)).max()) <= MOST_R_HAT:
        found.append(f"The chains of the {name} model disagree: R-hat is up to {r_hat:.3f}. Ask for more draws.")
    return found


def alternatives(
    model: Any,
    *,
    cut: str | None = None,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    progress: bool = True,
) -> Alternatives:
    """Fit the binary, linear-score and multinomial mixed models with Bambi, and say what each assumes or discards.

    Bambi compiles each model, so this takes far longer than `model.fit()`.

    :param cut: where the binary model splits the scale, such as ``"mild|moderate"``; by default, nearest the median.

    >>> model = bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain"))
    >>> bo.alternatives(model, cut="none|mild", seed=1).summary().loc["binary"]  # doctest: +SKIP
    """
    from bayes_ordinal.interop.to_bambi import term_columns, with_our_priors
    from bayes_ordinal.interop.to_bambi_terms import labelled, translate

    given = spec_of_model(model, "alternatives")
    if given.design.offset is not None:
        raise InputError("An offset is on the ordinal model's scale, which the alternatives lack. Leave it out.")
    if not given.encoder.fixed.names:
        raise InputError("The formula has no predictor, so there is no coefficient to compare. Add one.")
    draws, chains = whole_number(draws, "draws", 4), whole_number(chains, "chains", 1)
    seed = seed if seed is None else whole_number(seed, "seed", 0)
    # The user's priors are on the ordinal model's scale too.
    defaults = dict(given.options) | {"priors": None, "thresholds": "flexible"}
    declared = build_spec(given.formula, given.source, defaults)
    spec = declared.with_observed_levels()
    place, translation = _cut_place(spec, cut), translate(spec)
    y = translation.frame[translation.outcome].cat.codes.to_numpy()
    score = np.flatnonzero(declared.counts)[y].astype(float)
    families = {
        "binary": ("bernoulli", (y > place).astype(int), 1.0, [f"log odds ratio at {spec.layout.cuts[place]}"]),
        "linear": ("gaussian", score, score.std(), ["difference in mean score"]),
        "multinomial": (
            "categorical", labelled(y, spec.levels), 1.0,
            [f"log odds ratio of {level} against {spec.levels[0]}" for level in spec.levels[1:]],
        ),
    }  # fmt: skip
    models, posteriors, problems = {}, {}, []
    found: dict[tuple[str, str, str], np.ndarray] = {}
    for name, (family, outcome, unit, scales) in families.items():
        its = translation._replace(frame=translation.frame.assign(**{translation.outcome: outcome}))
        models[name] = with_our_priors(spec, its, unit, family=family)
        idata = posteriors[name] = _sample(
            models[name], draws=draws, chains=chains, random_seed=seed, progressbar=progress
        )
        own = {}
        for term, places in term_columns(models[name], its).items():
            values = idata["posterior"][term]
            values = values.transpose("chain", "draw", f"{term}_dim", ..., missing_dims="ignore").values
            values = values.reshape(chains, draws, len(places), len(scales))
            for i, j in np.ndindex(values.shape[2:]):
                own[name, spec.encoder.fixed.names[places[i]], scales[j]] = values[..., i, j]
        found |= own
        problems += _doubts(name, idata, list(own.values()))
    for problem in problems:
        warnings.warn(problem, FitWarning, stacklevel=2)
    assumptions = _assumptions(spec, place) | {"linear": _assumptions(declared, place)["linear"]}
    return Alternatives(models, posteriors, assumptions, spec, found, tuple(problems))
