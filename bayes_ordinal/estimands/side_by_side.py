"""The same coefficients from several engines, each with its target and scale."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.implied import implied_parameters
from bayes_ordinal.estimands.population.history import refuse_history
from bayes_ordinal.estimands.targets import Target
from bayes_ordinal.model.statement import level_order, references
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.likelihood_ratio import same_ratings
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table

# In posterior sds: several times the Monte Carlo error of an interval's limit.
_DEPARTURE = 0.3
_EFFECTS = ("beta", "nominal", "log_scale")


def _labels(results: tuple[Result, ...]) -> list[str]:
    """The engines' names, with whatever tells two results of one engine apart."""
    engines, labels = Counter(result.engine for result in results), []
    links_differ = len({result.spec.link.name for result in results}) > 1
    for result in results:
        facts = [result.spec.link.name] if links_differ else []
        facts += result.qualifiers(among_its_kind=engines[result.engine] > 1)
        labels.append(f"{result.engine} ({', '.join(facts)})" if facts else result.engine)
    return [
        f"{label} {labels[: place + 1].count(label)}" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


def _refuse_unlike(results: tuple[Result, ...]) -> None:
    if not results:
        raise InputError("Give the results to compare, as in bo.side_by_side(fit, bo.wald(model), bo.gee(model)).")
    chosen: dict = {}
    for result in results:
        require_result(result, "side_by_side")
        first, spec = results[0].stated, result.stated
        refuse_history(spec, Target("population", ()), ())
        if (spec.outcome, spec.levels) != (first.outcome, first.levels):
            raise InputError(
                f"The results are of different outcomes: {first.outcome} ({level_order(first)}) and {spec.outcome} "
                f"({level_order(spec)}). Compare results for the same ratings."
            )
        for name, level in spec.references.items():
            if chosen.setdefault(name, level) != level:
                raise InputError(
                    f"The reference level of {name!r} is {chosen[name]!r} in one result and {level!r} in another, so "
                    "their coefficients differ in meaning. Give both models the same reference=."
                )


def _targets(result: Result) -> Iterator[tuple[str, np.ndarray]]:
    """Each target's parameters, by set and name."""
    spec = result.spec
    mixed = result.has_group_effects
    yield "conditional" if mixed else "population", spec.layout.flatten(result.parameters)
    if mixed and spec.design.scale is None and spec.encoder.fixed.names:
        yield "population", implied_parameters(result)


def _rows(result: Result, label: str, prob: float) -> Iterator[pd.DataFrame]:
    spec = result.spec
    kept = np.isin(spec.layout.kinds, _EFFECTS)
    shift = "log odds ratio" if spec.link.gives_odds_ratios and spec.design.scale is None else f"{spec.link.name} shift"
    names = np.array(spec.layout.names)[kept]
    scales = np.where(spec.layout.kinds[kept] == "log_scale", "log scale ratio", shift)
    for target, values in _targets(result):
        numbers = result.summarise(values[:, kept], prob=prob)._asdict()
        # A large unit can hide a parameter's move along a flat direction from the delta method.
        numbers = {name: np.where(result.unbounded[kept], np.nan, column) for name, column in numbers.items()}
        yield pd.DataFrame({"parameter": names, "engine": label, "target": target, "scale": scales} | numbers)


def _same_model(first: Result, second: Result) -> bool:
    a, b = first.stated, second.stated
    terms = [[s.link.name, s.options["thresholds"], s.encoder.offsets.names, s.layout.names] for s in (a, b)]
    return terms[0] == terms[1] and (a is b or same_ratings(a, b))


def _departures(fit: Result, wald: Result, prob: float) -> dict[str, float]:
    """By parameter, how many posterior sds Wald's estimate or either limit is from the posterior's, where it is far."""
    posterior, approximate = fit.summary(prob), wald.summary(prob)
    names = [name for name, kind in zip(wald.spec.layout.names, wald.spec.layout.kinds, strict=True)
             if kind != "thresholds" and name in posterior.index]  # fmt: skip
    gaps = (approximate - posterior).loc[names, ["estimate", "lower", "upper"]].abs().max(axis=1)
    return (gaps / posterior.loc[names, "std_error"]).loc[lambda sds: sds > _DEPARTURE].to_dict()


def _notes(results: dict[str, Result], prob: float) -> Iterator[str]:
    fits = {label: result for label, result in results.items() if result.has_draws}
    walds = {label: result for label, result in results.items() if not (result.has_draws or result.is_marginal)}
    mixed = [result.spec for result in (fits | walds).values() if result.spec.groupings]
    if mixed:
        yield (
            "Conditional coefficients compare ratings at the same group effect. Population ones compare averages over "
            "groups, and lie nearer 0: a gap between the two is expected, and is no sign of a bad fit."
        )
        if all(spec.design.scale is None for spec in mixed):
            yield "A mixed model's population rows are the coefficients that it implies. Compare those with GEE."
        else:
            yield "A mixed model with scale effects implies no single population coefficient. Use bo.contrast."
    if fits and len(fits) < len(results):
        yield "NUTS gives posterior intervals. The others are confidence intervals, not probability statements."
    for (posterior, fit), (label, wald) in product(fits.items(), walds.items()):
        if not _same_model(fit, wald):
            continue
        if far := _departures(fit, wald, prob):
            where = ", ".join(f"{name} ({sds:.1f})" for name, sds in far.items())
            yield (
                f"{label} departs from the {posterior} posterior, in posterior sds at the estimate or a limit: "
                f"{where}. The likelihood is skewed there, or the prior matters; prefer the posterior."
            )
        elif not wald.problems:
            yield f"{label} agrees with the {posterior} posterior to within {_DEPARTURE} posterior sds."
    if len({result.spec.link.name for result in results.values()}) > 1:
        yield "The links differ, so the sizes cannot be compared. Compare probabilities, with bo.contrast."
    for label, result in results.items():
        yield from (f"{label}: {line}" for line in result.interval_notes)
        yield from (f"Warning, {label}: {problem}" for problem in result.problems)


def side_by_side(*results: Result, prob: float = 0.95) -> Table:
    """Each coefficient by engine and target, with notes on where Wald departs from the posterior.

    A mixed model gives two rows: its conditional coefficient, and the population-averaged one that it implies.
    Only the second estimates the same thing as GEE.

    >>> model = bo.Model("status ~ treatment + (1 | patient)", bo.datasets.load("respiratory"))
    >>> table = bo.side_by_side(bo.wald(model), bo.gee(model))
    >>> table[["engine", "target", "estimate"]].round(1).values.tolist()
    [['Wald', 'conditional', 1.7], ['Wald', 'population', 0.9], ['GEE', 'population', 0.9]]
    """
    _refuse_unlike(results)
    named = dict(zip(_labels(results), results, strict=True))
    rows = pd.concat([part for label, result in named.items() for part in _rows(result, label, prob)])
    if rows.empty:
        raise InputError("The formula has no predictor, so there is no coefficient to compare. Add one.")
    order = np.lexsort((rows["target"] == "population", pd.factorize(rows["parameter"])[0]))
    spec = results[0].stated
    alike = all(_same_model(results[0], result) for result in results)
    sources = [] if alike else [f"{label}: {r.spec.formula}, {len(r.spec.y):,} rows" for label, r in named.items()]
    links = " and ".join(dict.fromkeys(result.spec.link.name for result in results))
    caption = [
        f"Coefficients and {prob * 100:g}% intervals by engine and target{f' for {spec.formula}' if alike else ''}",
        f"{spec.outcome}: {level_order(spec)}; {links} link; reference levels: {references(spec)}",
        f"Positive means higher {spec.outcome}.",
    ]
    table = Table(rows.iloc[order].reset_index(drop=True))
    return table.captioned(caption + sources, _notes(named, prob), prob=prob)
