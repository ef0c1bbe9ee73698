"""For each term, whether one coefficient serves all cuts."""

import numpy as np
import pandas as pd

from bayes_ordinal.checks.calls import Mend, as_written, first_valid, with_term
from bayes_ordinal.checks.model.scores import Scores, adjusted_p, inverse
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result

# A share of a departure's information below which the model already allows it, as a scale effect may.
_USED_UP = 0.01


def _terms(spec: Spec) -> np.ndarray:
    """By column of x, its term."""
    return np.array(spec.encoder.fixed.terms, str)[~spec.encoder.is_nominal]


def _departures(scores: Scores, term: str) -> np.ndarray:
    directions = scores.directions
    of_term = np.isin(directions.column, 1 + np.flatnonzero(_terms(scores.spec) == term))
    return np.flatnonzero(of_term & (directions.kinds[: len(of_term)] == "per_cut"))


def _statistic(scores: Scores, term: str) -> np.ndarray | None:
    """By set: the score chi-square's cube root, which is nearly normal, standardised against the replicates."""
    places = _departures(scores, term)
    units = np.sqrt(np.diag(scores.information)[places]).clip(1e-6)
    sizes, axes = np.linalg.eigh(scores.stripped_information[np.ix_(places, places)] / np.outer(units, units))
    if not (kept := sizes > _USED_UP).any():
        return None
    root = np.cbrt(((scores.stripped[:, places] / units @ axes[:, kept]) ** 2 / sizes[kept]).sum(axis=1))
    return (root - root[1:].mean()) / max(root[1:].std(), 1e-9)


def one_step_effects(scores: Scores, term: str) -> pd.DataFrame:
    """A row for each of a term's coefficients and each cut: where one scoring step leads if its cuts may differ."""
    spec, directions, terms = scores.spec, scores.directions, _terms(scores.spec)
    places = np.union1d(np.flatnonzero(directions.kinds == "fitted"), _departures(scores, term))
    linear = places[places < len(directions.column)]
    steps = (scores.raw[:, places] @ inverse(scores.information[np.ix_(places, places)]))[:, : len(linear)]
    frames = []
    for j in np.flatnonzero(terms == term):
        moves = -steps @ (directions.patterns[:, linear] * (directions.column[linear] == 1 + j)).T
        common, moves = scores.parameters.beta[0, j], moves / directions.units[1 + j]
        columns = {"term": term, "coefficient": spec.layout.variables["beta"].names[j], "cut": spec.layout.cuts}
        numbers = {"estimate": common + moves[0], "std_error": moves[1:].std(axis=0), "common": common}
        frames.append(pd.DataFrame(columns | numbers))
    return pd.concat(frames, ignore_index=True)


def p_by_term(scores: Scores) -> dict[str, float]:
    """Allowing for all terms, and with the clearest departure first."""
    found = {term: _statistic(scores, term) for term in dict.fromkeys(_terms(scores.spec).tolist())}
    tested = dict(sorted(((term, z) for term, z in found.items() if z is not None), key=lambda pair: -pair[1][0]))
    return dict(zip(tested, adjusted_p(np.column_stack(list(tested.values()))), strict=True)) if tested else {}


def why_untested(spec: Spec) -> str:
    return "Two levels have only one cut." if len(spec.levels) < 3 else "No term has one coefficient for all cuts."


def proportional_odds(result: Result, scores: Scores) -> Verdict:
    spec = result.stated
    if not (p := p_by_term(scores)):
        return skipped(why_untested(scores.spec))
    failed = [term for term in p if p[term] <= LEVEL]
    tests = "; ".join(f"{term} {p_text(p[term])}" for term in list(p)[:6])
    if len(p) > 6:
        tests += "; the rest are higher"
    if not failed:
        return judged(f"No term's coefficient clearly differs between cuts ({tests}; allowing for all terms).", [])
    effects = one_step_effects(scores, failed[0])
    worst = effects.coefficient[(abs(effects.estimate - effects.common) / effects.std_error).idxmax()]
    effects = effects[effects.coefficient == worst]
    ends = effects.loc[sorted({effects.estimate.idxmin(), effects.estimate.idxmax()})]
    target = "population-averaged" if result.is_marginal else "conditional"
    finding = (
        f"The effect of {' and of '.join(failed)} differs between cuts ({tests}; allowing for all terms). On the "
        f"{target} {spec.link.name} scale, {worst} runs from about "
        + " to ".join(f"{row.estimate:.2f} at {row.cut}" for row in ends.itertuples())
        + f", where the model has {effects.common.iloc[0]:.2f}."
    )
    written = " + ".join(as_written(spec, term) for term in failed)
    mend = [Mend("Fit a coefficient for each cut", with_term(spec, "nominal", written))]
    return judged(finding, [first_valid(result, mend, "Report the effect by category, or fit it with nominal=.")])
