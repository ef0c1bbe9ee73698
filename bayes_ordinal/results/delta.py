"""What Wald and GEE results share: an estimate, its covariance, and the delta method."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.statement import empty_levels, rows_used
from bayes_ordinal.results.reference import NORMAL, Reference
from bayes_ordinal.results.result import SCALES, Result, Scale, Summary, Test
from bayes_ordinal.results.table import Table

# In standard errors.
STEP = 1e-4
# Along a direction that the data do not bound: far enough to come back from where the search stopped.
_LEAP = 30.0


def either_way(steps: np.ndarray) -> np.ndarray:
    """As rows: no move, and then each column forwards and backwards."""
    size, count = steps.shape
    return np.vstack([np.zeros(size), np.stack([steps.T, -steps.T], axis=1).reshape(2 * count, size)])


def _wald_columns(estimate: np.ndarray, error: np.ndarray, prob: float, reference: Reference) -> dict[str, np.ndarray]:
    reach = reference.reach(prob) * error
    with np.errstate(all="ignore"):
        z, lower, upper = estimate / error, estimate - reach, estimate + reach
        ratios = {"odds_ratio": np.exp(estimate), "odds_ratio_lower": np.exp(lower), "odds_ratio_upper": np.exp(upper)}
    return {
        "estimate": estimate,
        "std_error": error,
        "lower": lower,
        "upper": upper,
        "z": z,
        "p": reference.two_sided_p(z),
    } | ratios


def wald_table(estimate: Any, std_error: Any, *, prob: float = 0.95) -> Table:
    """z, p, the interval, and the odds ratio with its interval, from log odds ratios and their standard errors.

    >>> bo.wald_table(-0.70, 0.24).round(3).loc[0, ["z", "odds_ratio"]].tolist()
    [-2.917, 0.497]
    """
    if isinstance(estimate, dict):
        estimate = pd.Series(estimate)
    index = estimate.index if isinstance(estimate, pd.Series) else None
    if index is not None and isinstance(std_error, dict | pd.Series):
        std_error = pd.Series(std_error).reindex(index)
    try:
        values, errors = np.broadcast_arrays(np.atleast_1d(np.asarray(estimate, float)), np.asarray(std_error, float))
    except (TypeError, ValueError):
        raise InputError("Give numbers, with one standard error for each estimate.") from None
    if values.ndim > 1 or not (np.isfinite(values + errors) & (errors > 0)).all():
        raise InputError("Give a list of finite estimates, each with a standard error above 0.")
    table = Table(_wald_columns(values, errors, prob, NORMAL), index=index)
    note = "Odds ratios hold for logit coefficients only: conditional from a mixed model, population-averaged from GEE."
    return table.captioned([f"Wald tests and {prob * 100:g}% intervals."], [note])


@dataclass(frozen=True, eq=False, repr=False)
class DeltaResult(Result):
    """Its sets of parameters are the estimate, and then pairs that step either way along each direction.

    Arrays go by the names of the layout. Whatever changes along a `flat` direction gets no number at all.
    """

    takes_differences: ClassVar[bool] = True
    estimate: np.ndarray
    root: np.ndarray  # name x direction; times its transpose, the covariance
    flat: np.ndarray  # name x direction that the data do not bound
    converged: bool
    findings: tuple[str, ...]  # reasons for doubt, other than the flat directions

    @cached_property
    def vectors(self) -> np.ndarray:
        """Set by name."""
        return self.estimate + either_way(np.hstack([_LEAP * self.flat, STEP * self.root]))

    @cached_property
    def parameters(self) -> Parameters:
        return self.spec.layout.unflatten(self.spec.layout.admissible(self.vectors))

    @abstractmethod
    def reference(self, slopes: np.ndarray) -> Reference:
        """The distribution of z, for quantities with these slopes along the directions (the first axis)."""

    @property
    def plausible(self) -> Parameters:
        return self.parameters.take([0])

    @property
    def centre(self) -> Parameters:
        return self.plausible

    @property
    def unbounded(self) -> np.ndarray:
        return self.flat.any(axis=1)

    @property
    def failure(self) -> str | None:
        return None if self.converged else "the search did not converge"

    @property
    def can_simulate(self) -> bool:
        whole = self.reported.all() and self.spec.levels == self.stated.levels
        return bool(whole and self.converged and not self.flat.size)

    def uncertainty(self, prob: float, *, ratios: bool = False, sds: bool = True) -> str:
        kind = "robust confidence" if self.is_marginal else "confidence"
        return f"{self.engine} estimates with {prob * 100:g}% {kind} intervals by the delta method"

    def _on_scale(self, values: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray, Reference]:
        """The estimate and its standard error, on the scale of the interval, and their reference."""
        with np.errstate(all="ignore"):
            # A probability that rounds to 0 or 1 keeps a finite logit.
            values = SCALES[scale][0](values.clip(1e-300, 1 - 1e-16) if scale == "logit" else values)
            leaps, steps = np.split(values[1:], [2 * self.flat.shape[1]])
            slopes = (steps[::2] - steps[1::2]) / (2 * STEP)
            error, reference = np.sqrt((slopes**2).sum(axis=0)), self.reference(slopes)
            bounded = (abs(leaps - values[0]) <= 0.01 + 1e-6 * abs(values[0])).all(axis=0)
        return np.where(bounded, values[0], np.nan), np.where(bounded & self.converged, error, np.nan), reference

    def summarise(self, values: np.ndarray, scale: Scale = "identity", prob: float = 0.95) -> Summary:
        (centre, error, reference), back = self._on_scale(values, scale), SCALES[scale][1]
        estimate, reach = back(centre), reference.reach(prob) * error
        slope = {"identity": 1, "log": estimate, "logit": estimate * (1 - estimate)}[scale]
        with np.errstate(over="ignore"):
            return Summary(estimate, error * slope, back(centre - reach), back(centre + reach))

    def test(self, values: np.ndarray, scale: Scale, null: float) -> Test:
        centre, error, reference = self._on_scale(values, scale)
        with np.errstate(all="ignore"):
            p = reference.two_sided_p((centre - SCALES[scale][0](null)) / error)
        return Test("p", p, f"p is two-sided, against {null:g}.")

    @property
    def reported(self) -> np.ndarray:
        """By name of the layout: whether this engine estimates it."""
        return np.ones(len(self.estimate), bool)

    @cached_property
    def std_error(self) -> np.ndarray:
        return np.where(self.unbounded | (not self.converged), np.nan, np.linalg.norm(self.root, axis=1))

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the estimates, on the scale of the summary."""
        names = np.array(self.spec.layout.names)[self.reported]
        root = np.where(np.isnan(self.std_error)[:, None], np.nan, self.root)[self.reported]
        return pd.DataFrame(root @ root.T, index=names, columns=names)

    @cached_property
    def problems(self) -> list[str]:
        if not (names := np.array(self.spec.layout.names)[self.unbounded].tolist()):
            return list(self.findings)
        unbounded = (
            f"The data do not bound {listing(names)} (separation, or too little information), so no estimate or "
            "interval is given. Merge sparse levels, or use a prior: model.fit() or bo.wald(model, prior=True)."
        )
        return [unbounded, *self.findings]

    def wald_columns(self, prob: float) -> pd.DataFrame:
        """The summary's numbers. An odds ratio needs a logit link, a reference, and no scale effect that divides it."""
        spec, fixed = self.spec, self.spec.encoder.fixed
        has_reference, per_cut = np.array(fixed.has_reference, bool), spec.encoder.is_nominal
        is_ratio = np.zeros(len(spec.layout.names), bool)
        is_ratio[spec.layout.kinds == "beta"] = has_reference[~per_cut]
        is_ratio[spec.layout.kinds == "nominal"] = np.repeat(has_reference[per_cut], len(spec.layout.cuts))
        estimate = np.where(self.unbounded, np.nan, self.estimate)
        columns = _wald_columns(estimate, self.std_error, prob, self.reference(self.root.T))
        for name in [name for name in columns if name.startswith("odds_ratio")]:
            ratios = np.where(is_ratio, columns.pop(name), np.nan)
            if spec.link.gives_odds_ratios and spec.design.scale is None:
                columns[name] = ratios
        return pd.DataFrame(columns, index=pd.Index(spec.layout.names, name="parameter"))[self.reported]

    def closing_notes(self) -> list[str]:
        """The rows, any levels that were left out, and the warnings."""
        notes = [f"Rows: {rows_used(self.spec)}.", *self.spec.notes]
        if left_out := [level for level in empty_levels(self.stated) if level not in self.spec.levels]:
            notes.append(f"No row has the level {listing(left_out)}, so only the observed levels are fitted.")
        return notes + [f"Warning: {text}" for text in self.problems]
