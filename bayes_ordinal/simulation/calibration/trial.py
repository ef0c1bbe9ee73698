"""One trial of simulation-based calibration: draw from the prior, simulate, fit, and rank the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.ratings import row_loglik
from bayes_ordinal.simulation.calibration.prior import draw_prior
from bayes_ordinal.simulation.power.trial import BREAKDOWNS, CHAINS, short_fit
from bayes_ordinal.simulation.simulate import Simulator

# The draws that the truth is ranked among, so a rank runs from 0 to this.
KEPT = 99


class Ranked(NamedTuple):
    """`ranks` is empty if the fit failed, and `route` is then the reason."""

    ranks: dict[str, int]
    route: str
    divergences: int
    empty_levels: int


def quantities(spec: Spec, parameters: Parameters, effects: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Each test quantity by set of parameters. A mean and a spread over all groups show what one group would not."""
    found = dict(zip(spec.layout.names, spec.layout.flatten(parameters).T, strict=True))
    for group, u, root in zip(spec.groupings, effects, parameters.roots, strict=True):
        for place, effect in enumerate(group.effects):
            its, name = u[..., place], f"u({effect} | {group.name})"
            found |= {f"{name}[{group.labels[member]}]": its[:, member] for member in (0, -1)}
            found[f"mean of {name}"] = its.mean(axis=1)
            found[f"spread of {name} / sd"] = its.std(axis=1) / np.linalg.norm(root[:, place], axis=-1)
    # Given the group effects, and so without the kernels that are under test.
    loglik = row_loglik(spec.family, parameters, spec.design, spec.codes, effects, spec.y)
    return found | {"log-likelihood": loglik.sum(axis=-1)}


@dataclass(frozen=True)
class CalibrationTrial:
    """Call it on a trial's number. The design and the priors stay those of `spec`, whatever the ratings."""

    spec: Spec
    draws: int
    seed: int

    def __call__(self, number: int) -> Ranked:
        rng = np.random.default_rng([self.seed, number])
        parameters = draw_prior(self.spec, 1, rng)
        drawn = Simulator(self.spec.family, parameters, self.spec.design, self.spec.codes).draw(rng)
        spec = self.spec.with_ratings(drawn.y)
        empty = int((spec.counts == 0).sum())
        try:
            fit = short_fit(spec, rng, self.draws)
        except BREAKDOWNS as error:
            return Ranked({}, f"failed: {error}", 0, empty)
        kept = np.linspace(0, CHAINS * self.draws - 1, KEPT).astype(int)
        posterior = quantities(spec, fit.parameters.take(kept), fit.effects(kept))
        truth = quantities(spec, parameters, [u[None] for u in drawn.effects])
        ranks = {
            name: int((values < truth[name]).sum() + rng.integers((values == truth[name]).sum() + 1))
            for name, values in posterior.items()
        }
        return Ranked(ranks, fit.sampling.route, fit.divergences, empty)
