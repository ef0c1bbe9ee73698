"""From the outcomes of simulated trials to a table of power, bias and coverage."""

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from bayes_ordinal.model.statement import setting
from bayes_ordinal.results.few_groups import few_groupings
from bayes_ordinal.results.table import Table
from bayes_ordinal.simulation.dropout import Dropout
from bayes_ordinal.simulation.power.tested import Coefficient
from bayes_ordinal.simulation.power.trial import RESULTS, PowerTrial

# Whether an interval wholly below, or wholly above, the null value rejects it.
ALTERNATIVES = {"two-sided": (True, True), "less": (True, False), "greater": (False, True)}
_MOST_REASONS = 4


def _row(outcomes: pd.DataFrame, trial: PowerTrial, alternative: str) -> dict[str, float]:
    (below, above), hypothesis, count = ALTERNATIVES[alternative], trial.hypothesis, len(outcomes)
    rejected = int(
        (below & (outcomes["upper"] < hypothesis.null) | above & (outcomes["lower"] > hypothesis.null)).sum()
    )
    share, (lower, upper) = rejected / count, binomtest(rejected, count).proportion_ci(method="wilson")
    fitted = outcomes[outcomes["failure"] == ""]
    to_scale, back = (np.log, np.exp) if hypothesis.is_ratio else (pd.Series, float)
    with np.errstate(divide="ignore"):
        return {
            "estimate": share,
            "std_error": np.sqrt(share * (1 - share) / count),
            "lower": min(lower, share),
            "upper": max(upper, share),
            "failed": count - len(fitted),
            "truth": back(to_scale(outcomes["truth"]).mean()),
            "bias": (to_scale(fitted["estimate"]) - to_scale(fitted["truth"])).mean(),
            "coverage": fitted["truth"].between(fitted["lower"], fitted["upper"]).mean(),
        }


def _rule(trial: PowerTrial, alternative: str) -> str:
    null, tail = trial.hypothesis.null, (1 - trial.prob) / 2
    kind = RESULTS[trial.engine]
    if kind.has_draws:
        side = {"two-sided": "on one side of", "less": "below", "greater": "above"}[alternative]
        return f"NUTS rejects when the posterior probability of an effect {side} {null:g} exceeds {1 - tail:g}."
    name = kind.engine
    if alternative == "two-sided":
        return f"Two-sided {name} test against {null:g}, at the {2 * tail * 100:g}% level."
    return f"One-sided {name} test that the effect is {alternative} than {null:g}, at the {tail * 100:g}% level."


def power_table(
    outcomes: pd.DataFrame, trial: PowerTrial, alternative: str, unit: str | None, dropout: Dropout | None
) -> Table:
    """`outcomes` has the fields of an Outcome, and `groups`."""
    hypothesis, first = trial.hypothesis, trial.sizes[0]
    by_size = outcomes.groupby("groups", sort=False)
    table = Table([{"groups": count, **_row(its, trial, alternative)} for count, its in by_size])
    measure = "Assurance" if len(first.truth.sets.thresholds) > 1 else "Power"
    counted = "Number of ratings" if unit is None else f"Number of groups ({unit})"
    notes = [
        f"estimate is the share of {len(outcomes) // len(table):,} simulated trials that reject, with its 95% Monte "
        f"Carlo interval; seed {trial.seed}."
    ]
    if measure == "Assurance":
        notes.append("Each trial takes its parameters from the fit's posterior, and truth is their mean effect.")
    if isinstance(hypothesis.reader, Coefficient) and hypothesis.target == "population":
        table[["truth", "bias", "coverage"]] = np.nan
        notes.append(
            "The parameters are conditional, so GEE's coefficient has no stated truth. For bias and coverage, "
            "give a contrast= with target 'population'."
        )
    else:
        scale = " of the ratio's logarithm" if hypothesis.is_ratio else ""
        notes.append(f"bias{scale}, and coverage of the {trial.prob * 100:g}% interval, are over the fits that worked.")
    kind = RESULTS[trial.engine]
    if not (kind.has_draws or kind.is_marginal) and any(few_groupings(size.spec) for size in trial.sizes):
        notes.append("Where the effect rests on few groups, the test takes a t reference, as bo.wald does.")
    if dropout is not None:
        notes.append(f"Dropout: {dropout}. It took {outcomes['missed'].mean():.1%} of the ratings.")
    if len(reasons := outcomes.loc[outcomes["failure"] != "", "failure"].value_counts()):
        found = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.head(_MOST_REASONS).items())
        notes.append(f"Failed fits count as non-rejections: {found}.")
    caption = [
        f"{measure} for {first.spec.formula}, by {counted.replace('Number', 'number', 1)}.",
        f"Effect: {hypothesis.words}",
        f"{_rule(trial, alternative)} {setting(first.spec)}",
    ]
    return table.captioned(
        caption, notes, measure=measure, counted=counted, effect=hypothesis.words, target=hypothesis.target,
        engine=trial.engine, seed=trial.seed,
    )  # fmt: skip
