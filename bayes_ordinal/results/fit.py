"""A posterior."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_ordinal.errors import listing
from bayes_ordinal.model.layout import Parameters, variable_name
from bayes_ordinal.model.separation import unbounded
from bayes_ordinal.model.statement import empty_levels, rows_used, setting
from bayes_ordinal.results.group_effects import draw_group_effects
from bayes_ordinal.results.result import Effects, Result, Scale, Summary, coefficient_meaning, tails
from bayes_ordinal.results.table import Table

MOST_R_HAT = 1.01
LEAST_ESS = 400
# Looser than those, which the short chains of a simulated trial would often break by chance.
_FAILING_R_HAT, _FAILING_DIVERGENCES = 1.05, 0.01
# Above this many values, the effects that were integrated out are drawn when needed and not stored.
MOST_STORED = 25_000_000
_CHUNK = 2**22
# An attribute of the sample statistics: how many later runs failed to cover these draws.
SET_ASIDE = "reruns_set_aside"


@dataclass(frozen=True)
class Sampling:
    """How a posterior was made. The error is the sd, over draws, of the error in the log-density that was sampled."""

    route: str  # "integrated" or "explicit"
    seed: int
    tune: int
    target_accept: float
    nodes: int | None = None
    quadrature_error: float | None = None
    interpolated: bool = False  # whether a polynomial stood in for the log-density


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The posterior that `Model.fit` returns. `idata` is its ArviZ DataTree.

    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> list(fit.summary().index)
    ['none|mild', 'mild|moderate', 'moderate|severe', 'treatment[treatment]', 'sd(Intercept | patient)']
    """

    engine: ClassVar[str] = "NUTS"
    title: ClassVar[str] = "Bayesian (NUTS)"
    has_draws: ClassVar[bool] = True
    interval_name: ClassVar[str] = "credible"
    idata: Any  # an xarray.DataTree
    sampling: Sampling

    @cached_property
    def draws(self) -> np.ndarray:
        """Chain by draw by parameter, in the order of the summary."""
        posterior, variables = self.idata["posterior"], self.spec.layout.variables
        shape = (posterior.sizes["chain"], posterior.sizes["draw"])
        return np.concatenate(
            [posterior[key].values.reshape(*shape, len(v.names)) for key, v in variables.items()], axis=-1
        )

    @cached_property
    def parameters(self) -> Parameters:
        return self.spec.layout.unflatten(self.draws.reshape(-1, self.draws.shape[-1]))

    def stored_effects(self) -> list[np.ndarray | None]:
        """By grouping: draw by group by effect, or None if they are not in `idata`."""
        stored = [self.idata["posterior"].get(variable_name(group, "u_")) for group in self.spec.groupings]
        return [None if u is None else u.values.reshape(-1, *u.shape[2:]) for u in stored]

    def effects(self, draws: np.ndarray) -> Effects:
        """The groups' effects at some places among `parameters`: stored, or else drawn from the fit's seed."""
        stored, seed = self.stored_effects(), self.sampling.seed
        return tuple(
            draw_group_effects(self.plan, self.parameters, stored, seed, draws) if u is None else u[draws]
            for u in stored
        )

    def with_effects(self) -> Iterator[tuple[Parameters, Effects]]:
        count, size = len(self.parameters.thresholds), max(1, _CHUNK // len(self.spec.y))
        for start in range(0, count, size):
            draws = np.arange(start, min(start + size, count))
            yield self.parameters.take(draws), self.effects(draws)

    def summarise(self, values: np.ndarray, scale: Scale = "identity", prob: float = 0.95) -> Summary:
        with np.errstate(all="ignore"):
            estimate = np.exp(np.log(values).mean(axis=0)) if scale == "log" else values.mean(axis=0)
            return Summary(estimate, values.std(axis=0, ddof=1), *np.quantile(values, tails(prob), axis=0))

    @cached_property
    def divergences(self) -> int:
        return int(self.idata["sample_stats"]["diverging"].values.sum())

    @cached_property
    def at_max_depth(self) -> int:
        """How many draws NUTS cut short at its greatest tree depth."""
        statistics = self.idata["sample_stats"]
        # Files of formats 1 and 2 hold it under nutpie's name.
        name = "reached_max_treedepth" if "reached_max_treedepth" in statistics else "maxdepth_reached"
        return int(statistics[name].values.sum())

    def _diagnostic(self, name: str, **options: Any) -> np.ndarray:
        from arviz_stats.base import array_stats

        draws = np.ascontiguousarray(self.draws.transpose(2, 0, 1))
        if name == "rhat" and draws.shape[1] == 1:
            # ArviZ needs two chains; the halves of one still show a drift.
            draws = draws[..., : draws.shape[2] // 2 * 2].reshape(len(draws), 2, -1)
        with np.errstate(all="ignore"):
            return getattr(array_stats, name)(draws, **options)

    @cached_property
    def ess_bulk(self) -> np.ndarray:
        return self._diagnostic("ess", method="bulk")

    @cached_property
    def ess_tail(self) -> np.ndarray:
        return self._diagnostic("ess", method="tail", prob=(0.05, 0.95))

    @cached_property
    def r_hat(self) -> np.ndarray:
        return self._diagnostic("rhat")

    @cached_property
    def sampling_problems(self) -> list[str]:
        """Divergences, cut-short trees, high R-hat and low ESS, each with what to do."""
        names, (chains, draws, _), found = np.array(self.spec.layout.names), self.draws.shape, []
        longer = f"Fit again with draws={max(1000, 4 * draws)}{', chains=4' if chains < 4 else ''}"
        if self.divergences:
            smaller_steps = "fit again with target_accept=0.99, " if self.sampling.target_accept < 0.99 else ""
            found.append(
                f"{self.divergences:,} of {chains * draws:,} draws diverged, so the posterior may be biased. "
                f"To mend it, {smaller_steps}give tighter priors, or simplify the model."
            )
        if self.at_max_depth:
            found.append(
                f"{self.at_max_depth:,} of {chains * draws:,} draws reached the greatest tree depth, so the chains "
                "move slowly and may miss the tails. Give tighter priors, lower any target_accept=, or simplify the "
                "model."
            )
        if self.idata["sample_stats"].attrs.get(SET_ASIDE):
            found.append(
                "A rerun with smaller steps missed a region that these draws reach, and was set aside. The posterior "
                "may have several modes, so do not trust a run that looks cleaner. Look for a prior that conflicts "
                "with the data, or simplify the model."
            )
        if (high := ~(self.r_hat <= MOST_R_HAT)).any():
            found.append(
                f"The chains disagree: R-hat is up to {self.r_hat.max():.3f}, above {MOST_R_HAT}, for "
                f"{listing(names[high], 4)}. {longer}."
            )
        if (low := ~(self.ess_bulk >= LEAST_ESS)).any():
            found.append(
                f"The effective sample size (ESS) is as low as {self.ess_bulk.min():.0f}, below {LEAST_ESS}, for "
                f"{listing(names[low], 4)}, so those numbers are noisy. {longer}."
            )
        return found

    @cached_property
    def problems(self) -> list[str]:
        """All that `Model.fit` warns of."""
        found = list(self.sampling_problems)
        if names := unbounded(self.spec.with_observed_levels()):
            found.append(
                f"The data do not bound {listing(names)} (separation): only the prior does. "
                "Report the direction, and choose that prior with care or merge sparse levels."
            )
        if self.spec.one_rating_each:
            found.append(
                "Every group has one rating, so the prior alone sets the sd, and with it the size of every "
                "coefficient. Leave the group term out."
            )
        return found

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one NetCDF file that `bo.load` and ArviZ open. It holds the model's data columns, and no others.

        An earlier file of that name is replaced only once the new one is whole.

        >>> import tempfile
        >>> fit = bo.Model("pain ~ (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/pain.nc")
        ...     bo.load(f"{folder}/pain.nc").summary().equals(fit.summary())
        True
        """
        from bayes_ordinal.results.saved.write import save

        save(self, path)

    @property
    def failure(self) -> str | None:
        if self.divergences > _FAILING_DIVERGENCES * len(self.parameters.thresholds):
            return f"over {_FAILING_DIVERGENCES:.0%} of the draws diverged"
        return None if (self.r_hat <= _FAILING_R_HAT).all() else f"R-hat was above {_FAILING_R_HAT}"

    @property
    def centre(self) -> Parameters:
        return self.spec.layout.unflatten(self.draws.mean(axis=(0, 1))[None])

    @property
    def fitted_by(self) -> str:
        return "Bayesian estimation (NUTS)"

    @property
    def _chains(self) -> str:
        chains, draws, _ = self.draws.shape
        return f"{chains} {'chain' if chains == 1 else 'chains'} of {draws:,} draws"

    def estimation(self, prob: float) -> str:
        run = self.sampling
        integrated = ""
        if run.nodes is not None:
            integrated = (
                f" The {self._integrated_name} effects were integrated out by adaptive quadrature "
                f"with {run.nodes} nodes, and drawn afterwards from their conditional distribution."
            )
        if run.interpolated:
            integrated += (
                " Over the bulk of the posterior, the log-density was interpolated by a polynomial; its error at the "
                f"draws had a standard deviation of {run.quadrature_error:.1g}."
            )
        return (
            f"The posterior, under the priors above, was sampled with the No-U-Turn sampler: {self._chains} "
            f"after {run.tune:,} warm-up steps, with seed {run.seed}."
            f"{integrated} R-hat was at most {self.r_hat.max():.3f}, the bulk effective sample size at least "
            f"{self.ess_bulk.min():,.0f}, and {self.divergences:,} draws diverged. Estimates are posterior means "
            f"(geometric means for ratios), with equal-tailed {prob * 100:g}% credible intervals."
        )

    @property
    def _integrated_name(self) -> str:
        return self.spec.groupings[self.plan.integrated or 0].name

    def _method(self) -> str:
        spec, sampling = self.spec, self.sampling
        run = f"NUTS: {self._chains}, {self.divergences:,} divergences, seed {sampling.seed}"
        if sampling.nodes is not None:
            run += f"; {self._integrated_name} effects integrated out with {sampling.nodes} nodes"
        elif spec.groupings:
            run += "; group effects sampled"
        if sampling.quadrature_error is not None:
            density = "interpolated log-density" if sampling.interpolated else "log-density"
            run += f"; {density} off by {sampling.quadrature_error:.1g}"
        return f"{run}."

    def summary(self, prob: float = 0.95) -> Table:
        """Each parameter's posterior mean, sd and equal-tailed interval, with its effective sample sizes and R-hat."""
        spec, size = self.spec, self.draws.shape[-1]
        columns = self.summarise(self.draws.reshape(-1, size), prob=prob)._asdict()
        columns |= {"ess_bulk": self.ess_bulk, "ess_tail": self.ess_tail, "r_hat": self.r_hat}
        notes = [f"Rows: {rows_used(spec)}.", self._method(), *spec.notes]
        if empty := empty_levels(spec):
            notes.append(f"No row has the level {listing(empty)}; the prior places its thresholds.")
        caption = [
            f"Posterior means, sds and {prob * 100:g}% intervals for {spec.formula}",
            setting(spec),
            coefficient_meaning(spec),
        ]
        return Table(columns, index=pd.Index(spec.layout.names, name="parameter")).captioned(
            caption, notes + [f"Warning: {problem}" for problem in self.problems],
            target="conditional", link=spec.link.name, divergences=self.divergences,
        )  # fmt: skip
