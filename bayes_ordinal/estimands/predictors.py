"""Which predictors a reader most likely asks about, and at which values. It orders an answer, and alters no number."""

import numpy as np

from bayes_ordinal.data.levels import plain
from bayes_ordinal.data.study import names
from bayes_ordinal.estimands.population.interactions import partners
from bayes_ordinal.model.spec import Spec

# A factor with more levels is a nuisance, and a number with no more values than this is a set of doses.
MOST_LEVELS = 8
# So is a number with up to this many, if they are not the steps of a score.
_MOST_DOSES = 16
_TREATMENTS = {
    *("treatment", "treat", "treated", "trt", "trtp", "trta", "tx", "rx", "arm", "intervention", "therapy", "regimen"),
    *("drug", "dose", "dosage", "mg", "condition", "cond", "exposure"),
}
_COVARIATES = {"age", "sex", "gender", "base", "baseline", "sequence", "item", "question", "rater", "judge", "stimulus"}


def _names_treatment(name: str) -> bool:
    return not _TREATMENTS.isdisjoint(names.words_of(name))


def time_columns(spec: Spec) -> list[str]:
    """The time and the predictors that move with it, which are told as one. A treatment keeps its own name."""
    study = spec.study
    if study.time is None:
        return []
    return [name for name in study.timed if name == study.time or not _names_treatment(name)]


def is_nuisance(spec: Spec, name: str) -> bool:
    """Whether it is a factor like the site, whose comparisons are many and are not the study's question."""
    if name not in spec.encoder.factors or name in time_columns(spec) or _names_treatment(name):
        return False
    return names.names_clusters(name) or len(spec.encoder.factors[name]) > MOST_LEVELS


def of_interest(spec: Spec) -> list[str]:
    """Those named as treatments are, and those whose effect changes with time; failing both, all but the covariates."""
    timed = time_columns(spec)
    others = [name for name in with_effects(spec) if name not in timed]
    wanted = [name for name in others if not is_nuisance(spec, name)]
    treatments = [name for name in wanted if _names_treatment(name)]
    changing = [name for name in wanted if not set(timed).isdisjoint(partners(spec, name))]
    remaining = [name for name in wanted if _COVARIATES.isdisjoint(names.words_of(name))]
    return list(dict.fromkeys(treatments + changing)) or remaining or wanted


def with_effects(spec: Spec) -> list[str]:
    """The predictors that have a coefficient, in the formula's order."""
    terms = (*spec.encoder.fixed.variables, *spec.encoder.scale.variables)
    return list(dict.fromkeys(name for term in terms for name in sorted(term)))


def given_values(spec: Spec, name: str) -> list | None:
    """Values of a numeric predictor that occur in the data, where a step of one unit would not suit it."""
    if name in spec.encoder.factors or name not in spec.encoder.predictors:
        return None
    held = np.sort(spec.data[name].unique().astype(float))
    if len(held) < 2:
        return None
    is_score = (np.diff(held) == 1).all()
    if len(held) <= MOST_LEVELS or (len(held) <= _MOST_DOSES and not is_score):
        return [plain(value) for value in held]
    return held_quartiles(spec, name) if _names_treatment(name) or np.ptp(held) < 2 else None


def held_quartiles(spec: Spec, name: str) -> list:
    """The values in the data that are nearest the quartiles, or else the extremes."""
    ends = np.quantile(spec.data[name].to_numpy(float), [0, 0.25, 0.75, 1], method="nearest")
    return [plain(value) for value in (ends[1:3] if ends[1] < ends[2] else ends[[0, 3]])]
