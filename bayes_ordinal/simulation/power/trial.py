"""One simulated trial: draw its ratings, fit them, and read off the effect."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.inference.gee.fit import estimate_gee
from bayes_ordinal.inference.nuts.fit import sample
from bayes_ordinal.inference.wald.fit import estimate_mode
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.gee_fit import GeeFit
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.wald_fit import WaldFit
from bayes_ordinal.simulation.power.tested import MISSING, Hypothesis
from bayes_ordinal.simulation.simulate import Simulated, Simulator
from bayes_ordinal.simulation.truth import Truth

CHAINS = 2
BREAKDOWNS = (ArithmeticError, RuntimeError, np.linalg.LinAlgError)


def short_fit(spec: Spec, rng: np.random.Generator, draws: int = 500) -> Fit:
    """Fewer chains and draws, on the route that `Model.fit` takes."""
    seed = int(rng.integers(2**31))
    return sample(spec, draws=draws, chains=CHAINS, seed=seed, progress=False, method="auto", target_accept=None)


ENGINES: dict[str, Callable[[Spec, np.random.Generator], Result]] = {
    "wald": lambda spec, rng: estimate_mode(spec, False),
    "gee": lambda spec, rng: estimate_gee(spec),
    "nuts": short_fit,
}
RESULTS: dict[str, type[Result]] = {"wald": WaldFit, "gee": GeeFit, "nuts": Fit}


class Outcome(NamedTuple):
    """A trial that failed has a reason, and no estimate."""

    truth: float
    missed: float  # the share of its ratings lost to dropout
    failure: str
    estimate: float
    lower: float
    upper: float


class Size(NamedTuple):
    """A trial of so many groups: the model that analyses it, and what its ratings come from."""

    groups: int
    spec: Spec
    truth: Truth
    simulator: Simulator

    def truth_in(self, drawn: Simulated) -> Truth:
        """The parameters and group effects of one trial."""
        effects = tuple(u[None] for u in drawn.effects)
        return replace(self.truth, sets=self.truth.sets.take([drawn.chosen]), effects=effects)

    def true_value(self, hypothesis: Hypothesis, drawn: Simulated) -> float:
        return hypothesis.reader.measure(self.truth_in(drawn), 0.95)[0]


@dataclass(frozen=True)
class PowerTrial:
    """Call it on a trial's number. The sizes take turns, and a trial's seed does not depend on the other sizes."""

    sizes: list[Size]
    truths: list[float | None]  # by size; None where each trial has its own
    hypothesis: Hypothesis
    engine: str
    prob: float
    seed: int

    def _analyse(self, spec: Spec, rng: np.random.Generator) -> tuple[str, tuple[float, ...]]:
        if np.count_nonzero(spec.counts) < 2:
            return "every rating was the same", MISSING
        result = ENGINES[self.engine](spec, rng)
        if failure := result.failure:
            return failure, MISSING
        numbers = self.hypothesis.reader.measure(result, self.prob)
        if numbers is MISSING:
            return "a level that the effect needs was empty", MISSING
        return ("the data did not bound the effect", MISSING) if np.isnan(numbers).any() else ("", numbers)

    def rehearse(self) -> None:
        """Refuse what the engine cannot answer whatever the ratings, which must not pass for a run of failed fits."""
        rng = np.random.default_rng(0)
        for size in self.sizes:
            with suppress(*BREAKDOWNS):
                result = ENGINES[self.engine](size.spec.with_ratings(rng.permutation(size.spec.y)), rng)
                self.hypothesis.reader.measure(result, self.prob)

    def __call__(self, number: int) -> Outcome:
        trial, place = divmod(number, len(self.sizes))
        size, truth = self.sizes[place], self.truths[place]
        rng = np.random.default_rng([self.seed, size.groups, trial])
        drawn = size.simulator.draw(rng)
        spec = size.spec.with_ratings(drawn.y)
        try:
            failure, numbers = self._analyse(spec if drawn.stays.all() else spec.with_rows(drawn.stays), rng)
        except (InputError, *BREAKDOWNS) as error:
            failure, numbers = str(error).removesuffix("."), MISSING
        truth = size.true_value(self.hypothesis, drawn) if truth is None else truth
        return Outcome(truth, 1 - drawn.stays.mean(), failure, *numbers)
