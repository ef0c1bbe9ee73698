"""The mode of the likelihood or posterior with the group effects integrated out, and its normal approximation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.results.delta import STEP, DeltaResult, either_way
from bayes_ordinal.results.group_effects import integrate_groups
from bayes_ordinal.results.result import Effects, coefficient_meaning, tails
from bayes_ordinal.results.table import Table
from bayes_ordinal.spec.layout import Parameters
from bayes_ordinal.spec.statement import setting

# Pairs of sets for the effects' own uncertainty. Random signs make one group's variance exact, and a sum's nearly.
_NOISE_PAIRS = 128
_CHUNK = 2**21
# The kernel looks for a mode the more exactly, the more nodes it has.
_MODE_NODES = 21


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
        for place in spec.explicit:
            shape = len(spec.groupings[place].effects), len(spec.groupings[place].labels)
            stop = start + shape[0] * shape[1]
            effects[place] = approximated[:, start:stop].reshape(-1, *shape).mT @ parameters.roots[place].mT
            start = stop
        if spec.integrated is not None:
            _, mode, root = integrate_groups(spec, parameters, effects, _MODE_NODES)
            v = mode + (root @ noise(mode.shape)[..., None])[..., 0]
            effects[spec.integrated] = v @ parameters.roots[spec.integrated].mT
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

    @property
    def modes(self) -> dict[str, pd.DataFrame]:
        """By grouping column: each group's conditional modes, on the link scale, as R's `ranef` gives them."""
        effects = self._effects(self.parameters.take([0]), self.approximated.mode[None], np.zeros)
        return {
            group.name: pd.DataFrame(u[0], index=group.labels.rename(group.name), columns=list(group.effects))
            for group, u in zip(self.spec.groupings, effects, strict=True)
        }

    def _method(self) -> str:
        spec, parts = self.spec, []
        if spec.integrated is not None:
            parts.append(f"{spec.groupings[spec.integrated].name} effects by adaptive quadrature ({self.nodes} nodes)")
        if spec.explicit:
            names = " and ".join(spec.groupings[place].name for place in spec.explicit)
            parts.append(f"{names} effects by the Laplace approximation")
        fit = f"Log-likelihood {self.loglik:.3f}" + ("" if self.aic is None else f", AIC {self.aic:.3f}")
        return f"{fit}; {'converged' if self.converged else 'did not converge'}{'; ' * bool(parts)}{', '.join(parts)}."

    def summary(self, prob: float = 0.95) -> Table:
        """Estimates, standard errors, intervals, z and p. An sd or correlation has a profile interval and no z."""
        spec, table = self.spec, self.wald_columns(prob)
        spread = np.isin(spec.layout.kinds, ("sd", "cor"))
        table.loc[spread, ["lower", "upper", "z", "p"]] = np.nan
        table.loc[spread & (self.std_error == 0), "std_error"] = np.nan
        if self.converged and spread.any():
            for name, limits in self.profile(float(np.diff(tails(prob))[0])).items():
                table.loc[name, ["lower", "upper"]] = limits
        what = "Posterior mode" if self.prior else "Maximum-likelihood estimates"
        caption = [
            f"{what} and {prob * 100:g}% Wald intervals for {spec.formula}",
            setting(spec),
            coefficient_meaning(spec),
        ]
        notes = [self._method(), *["The interval of an sd or correlation is a profile interval."] * bool(spread.any())]
        return Table(table).captioned(caption, notes + self.closing_notes(), target="conditional", link=spec.link.name)
