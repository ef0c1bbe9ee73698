"""The mode of the likelihood or posterior with the group effects integrated out, and its normal approximation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import listing
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import group_count, setting
from bayes_ordinal.results.delta import STEP, DeltaResult, either_way
from bayes_ordinal.results.few_groups import Allowance, allowance_of, few_groupings
from bayes_ordinal.results.group_effects import integrate_groups
from bayes_ordinal.results.plan import choose_plan
from bayes_ordinal.results.ratings import row_loglik
from bayes_ordinal.results.reference import NORMAL, Reference
from bayes_ordinal.results.result import Effects, coefficient_meaning, tails
from bayes_ordinal.results.table import Table
from bayes_ordinal.results.working_model import RowTerms, working_model

# Pairs of sets for the effects' own uncertainty. Random signs make one group's variance exact, and a sum's nearly.
_NOISE_PAIRS = 128
_CHUNK = 2**21
# The kernel looks for a mode the more exactly, the more nodes it has.
_MODE_NODES = 21
# The precision of a rating that separation predicts is below this, where the search stops.
_TELLING = 1e-3
_MOST_SHOWN = 6
# In eta, for the differences of a row's log-likelihood.
_SHIFT = 1e-3


class Approximated(NamedTuple):
    """The standardised effects under the Laplace approximation, flat by grouping, effect and group."""

    mode: np.ndarray
    response: np.ndarray  # effect x direction of the covariance's root: how the mode follows the parameters
    root: np.ndarray  # of their covariance given the parameters


@dataclass(frozen=True, eq=False, repr=False)
class WaldFit(DeltaResult):
    """What `bo.wald` returns. `loglik` is the log-likelihood at the estimate, and `cov` the estimates' covariance.

    >>> result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    >>> round(result.loglik, 2), round(result.aic, 1)
    (-81.53, 177.1)
    """

    engine: ClassVar[str] = "Wald"
    title: ClassVar[str] = "likelihood (Wald)"
    loglik: float
    prior: bool
    free: int  # the count of free parameters
    nodes: int
    factors: tuple[np.ndarray, ...]  # by grouping: `Parameters.roots` at the estimate, and at the steps along `root`
    approximated: Approximated
    profile: Callable[[float], dict[str, tuple[float, float]]]  # from a probability to the limits of each sd and cor

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, or None with `prior=True`, where the estimate does not maximise the likelihood."""
        return None if self.prior else 2 * (self.free - self.loglik)

    @cached_property
    def parameters(self) -> Parameters:
        """The groups' factors are the search's own, to which the standardised effects belong.

        A step in the sds and correlations would leave the valid covariances, if it began at a singular one.
        """
        sets, leaps = super().parameters, slice(1, 1 + 2 * self.flat.shape[1])
        pairs = zip(self.factors, sets.roots, strict=True)
        # A leap moves a factor as far as it moves the Cholesky factor: not at all, unless an sd is unbounded.
        roots = (np.concatenate([own[:1], own[0] + (named[leaps] - named[0]), own[1:]]) for own, named in pairs)
        return sets._replace(roots=tuple(roots))

    def _effects(
        self, parameters: Parameters, approximated: np.ndarray, noise: Callable[[tuple], np.ndarray]
    ) -> Effects:
        spec, start = self.spec, 0
        effects: list = [None] * len(spec.groupings)
        for place in self.plan.explicit:
            shape = len(spec.groupings[place].effects), len(spec.groupings[place].labels)
            stop = start + shape[0] * shape[1]
            effects[place] = approximated[:, start:stop].reshape(-1, *shape).mT @ parameters.roots[place].mT
            start = stop
        if self.plan.integrated is not None:
            _, mode, root = integrate_groups(self.plan, parameters, effects, _MODE_NODES)
            v = mode + (root @ noise(mode.shape)[..., None])[..., 0]
            effects[self.plan.integrated] = v @ parameters.roots[self.plan.integrated].mT
        return tuple(effects)

    def with_effects(self) -> Iterator[tuple[Parameters, Effects]]:
        """The conditional modes at each set of parameters, and then steps of the effects alone."""
        mode, response, root = self.approximated
        moves = either_way(np.hstack([np.zeros((len(mode), self.flat.shape[1])), STEP * response]))
        size = 2 * max(1, _CHUNK // len(self.spec.y))
        for start in range(0, len(moves), size):
            parameters = self.parameters.take(slice(start, start + size))
            yield parameters, self._effects(parameters, mode + moves[start : start + size], np.zeros)

        rng = np.random.default_rng(0)

        def noise(shape: tuple) -> np.ndarray:
            signs = rng.choice([-1.0, 1.0], (shape[0] // 2, *shape[1:])) * STEP / np.sqrt(_NOISE_PAIRS)
            return np.stack([signs, -signs], axis=1).reshape(shape)

        for start in range(0, 2 * _NOISE_PAIRS * bool(self.spec.groupings), size):
            parameters = self.parameters.take(np.zeros(min(size, 2 * _NOISE_PAIRS - start), int))
            yield parameters, self._effects(parameters, mode + noise((len(parameters.beta), len(mode))) @ root.T, noise)

    @cached_property
    def _modes(self) -> Effects:
        return self._effects(self.parameters.take([0]), self.approximated.mode[None], np.zeros)

    @cached_property
    def _row_terms(self) -> RowTerms:
        spec, estimate = self.spec, self.parameters.take([0])
        shifted = estimate._replace(thresholds=estimate.thresholds - np.array([[-_SHIFT], [0], [_SHIFT]]))
        below, here, above = row_loglik(spec.family, shifted, spec.design, spec.codes, self._modes, spec.y)
        return RowTerms((above - below) / (2 * _SHIFT), np.maximum(2 * here - above - below, 0) / _SHIFT**2)

    @cached_property
    def _few(self) -> dict[int, int]:
        """By place, the count of each grouping with few groups. Those that separation predicts exactly tell nothing."""
        if not (self.converged and self.spec.groupings):
            return {}
        return few_groupings(self.spec, self._row_terms.precision > _TELLING if self.flat.size else slice(None))

    @cached_property
    def _allowance(self) -> Allowance:
        absorbed = None if self.plan.integrated in self._few else self.plan.integrated
        with serial_blas():
            model = working_model(self.spec, [factor[0] for factor in self.factors], self._row_terms, absorbed)
            return allowance_of(model, self._few, self.root, self.prior)

    def reference(self, slopes: np.ndarray) -> Reference:
        return self._allowance.reference(slopes) if self._few else NORMAL

    @property
    def few_groups_note(self) -> str | None:
        if not self._few:
            return None
        counts = " and ".join(group_count(count, self.spec.groupings[place].name) for place, count in self._few.items())
        return (
            f"With only {counts}, an interval or p that rests on them uses t with Satterthwaite's degrees of freedom, "
            "and a REML correction of their variance. std_error is not adjusted."
        )

    def _few_groups_notes(self) -> list[str]:
        """The method, with the degrees of freedom of each coefficient that it touches."""
        if self.few_groups_note is None:
            return []
        layout, notes = self.spec.layout, [self.few_groups_note]
        df = pd.Series(self.reference(self.root.T).df, layout.names)[~np.isnan(self.std_error)]
        shown = df[np.isfinite(df)].drop(layout.cuts, errors="ignore").sort_values()
        if len(shown):
            more = f"; no fewer for {len(shown) - _MOST_SHOWN} more" if len(shown) > _MOST_SHOWN else ""
            listed = ", ".join(f"{value:.1f} for {name}" for name, value in shown.head(_MOST_SHOWN).items())
            notes.append(f"Degrees of freedom: {listed}{more}.")
        if df.isna().any():
            notes.append(
                f"The predictors leave no groups over to judge {listing(df.index[df.isna()])} by, so there is no "
                "interval or p. Use fewer predictors that differ only between groups, or model.fit()."
            )
        return notes

    @property
    def modes(self) -> dict[str, pd.DataFrame]:
        """By grouping column: each group's conditional modes, on the link scale, as R's `ranef` gives them."""
        return {
            group.name: pd.DataFrame(u[0].copy(), group.labels.rename(group.name), list(group.effects))
            for group, u in zip(self.spec.groupings, self._modes, strict=True)
        }

    @property
    def uses_priors(self) -> bool:
        return self.prior

    def can_fit(self, spec: Spec) -> bool:
        return choose_plan(spec).explicit_effects <= limits.SAMPLED_EFFECTS

    def plausible_effects(self) -> list[np.ndarray | None]:
        return list(self._modes)

    def at_sd_limits(self, prob: float) -> Parameters | None:
        layout = self.spec.layout
        spreads = np.isin(layout.kinds, ("sd", "log_scale"))
        if not self.converged or spreads.sum() != 1:
            return None
        vectors = np.tile(self.estimate, (2, 1))
        vectors[:, spreads.argmax()] = self.profile(prob).get(layout.names[spreads.argmax()], np.nan)
        return layout.unflatten(vectors)

    def qualifiers(self, *, among_its_kind: bool) -> list[str]:
        return ["with prior"] if self.prior else []

    @property
    def fitted_by(self) -> str:
        return "its posterior mode" if self.prior else "maximum likelihood"

    def estimation(self, prob: float) -> str:
        how = "the posterior mode, under the priors above" if self.prior else "maximum likelihood"
        return (
            f"It was fitted by {how}, with {prob * 100:g}% Wald confidence intervals, and the delta method for "
            f"probabilities and contrasts. {self._method()} The estimates need no random seed."
        )

    def call(self, model: str) -> str:
        return f"bo.wald({model}, prior=True)" if self.prior else f"bo.wald({model})"

    def _method(self) -> str:
        spec, parts = self.spec, []
        if self.plan.integrated is not None:
            parts.append(
                f"{spec.groupings[self.plan.integrated].name} effects by adaptive quadrature ({self.nodes} nodes)"
            )
        if self.plan.explicit:
            names = " and ".join(spec.groupings[place].name for place in self.plan.explicit)
            parts.append(f"{names} effects by the Laplace approximation")
        method = f"; {', '.join(parts)}" if parts else ""
        fit = f"Log-likelihood {self.loglik:.3f}" + ("" if self.aic is None else f", AIC {self.aic:.3f}")
        return f"{fit}; {'converged' if self.converged else 'did not converge'}{method}."

    def summary(self, prob: float = 0.95) -> Table:
        """Estimates, standard errors, intervals, z and p. An sd or correlation has a profile interval and no z."""
        spec, table = self.spec, self.wald_columns(prob)
        spread = np.isin(spec.layout.kinds, ("sd", "cor"))
        table.loc[spread, ["lower", "upper", "z", "p"]] = np.nan
        table.loc[spread & (self.std_error == 0), "std_error"] = np.nan
        profiled = self.profile(float(np.diff(tails(prob))[0])) if self.converged else {}
        for name, ends in profiled.items():
            table.loc[name, ["lower", "upper"]] = ends
        what = "Posterior mode" if self.prior else "Maximum-likelihood estimates"
        caption = [
            f"{what} and {prob * 100:g}% Wald intervals for {spec.formula}",
            setting(spec),
            coefficient_meaning(spec),
        ]
        notes = [self._method()]
        if profiled:
            notes.append("The interval of an sd or correlation is a profile interval.")
        if self.converged and len(profiled) < spread.sum():
            notes.append("A singular covariance of three or more effects gets no intervals. model.fit() gives them.")
        notes += self._few_groups_notes() + self.closing_notes()
        return Table(table).captioned(caption, notes, target="conditional", link=spec.link.name)
