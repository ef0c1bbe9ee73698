"""The public Model: a thin front on a Spec and the engines."""

import html
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_ordinal.errors import FitWarning
from bayes_ordinal.model.build import build_spec
from bayes_ordinal.model.priors.prior import Prior
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import facts

if TYPE_CHECKING:
    from bayes_ordinal.results.fit import Fit


class Model:
    """A cumulative-link mixed model, P(Y <= k | u) = F(theta_k - x'beta - u), with its data. It cannot be changed.

    :param formula: as in lme4, such as ``"pain ~ treatment * visit + (1 | patient)"``.
    :param data: a pandas or Polars DataFrame, or an Arrow table, with a row for each rating.
    :param levels: the outcome's levels from lowest to highest. Text needs them unless it is an ordered Categorical.
    :param link: ``"logit"``, ``"probit"``, ``"cloglog"`` or ``"loglog"``.
    :param reference: factors' reference levels, such as ``{"treatment": "control"}``.
    :param priors: priors on your own scale, such as ``{"age": "normal(0, 0.1)"}``.
    :param subject: the column of those who are followed. By default it is the grouping with the most levels.
    :param time: the time column. By default it is the predictor that plainly is one, if there is any.
    :param schedule: the planned values of the time column, in order. Effects are reported at these.
    :param absorbing: levels that a subject never leaves, such as death. ``[]`` says that there is none.
    :param weights: a column of whole numbers that repeats each row within its group.
    :param group_weights: a column of whole numbers that repeats a whole group, each copy with its own effect.
    :param nominal: terms with a coefficient for each cut, such as ``"~ treatment"``.
    :param scale: terms that widen or narrow the latent distribution, such as ``"~ treatment"``.
    :param thresholds: ``"flexible"``, ``"equidistant"`` or ``"symmetric"``.

    >>> model = bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain"))
    >>> model.levels, model.time
    (('none', 'mild', 'moderate', 'severe'), 'visit')
    """

    __slots__ = ("_spec",)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        levels: Sequence | None = None,
        link: str = "logit",
        reference: Mapping[str, Any] | None = None,
        priors: Mapping[str, str | Prior] | None = None,
        subject: str | None = None,
        time: str | None = None,
        schedule: Sequence | None = None,
        absorbing: Sequence | None = None,
        weights: str | None = None,
        group_weights: str | None = None,
        nominal: str | None = None,
        scale: str | None = None,
        thresholds: str = "flexible",
    ) -> None:
        options = {
            "levels": levels, "link": link, "reference": reference, "priors": priors, "time": time, "weights": weights,
            "group_weights": group_weights, "nominal": nominal, "scale": scale, "thresholds": thresholds,
            "subject": subject, "schedule": schedule, "absorbing": absorbing,
        }  # fmt: skip
        self._spec = build_spec(formula, data, options)

    @classmethod
    def _from_spec(cls, spec: Spec) -> "Model":
        model = cls.__new__(cls)
        model._spec = spec
        return model

    @property
    def spec(self) -> Spec:
        """The arrays that the engines read. It is no part of the public interface."""
        return self._spec

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._spec.formula

    @property
    def levels(self) -> tuple:
        """The outcome's levels, from lowest to highest."""
        return self._spec.levels

    @property
    def link(self) -> str:
        """The link's name."""
        return self._spec.link.name

    @property
    def time(self) -> str | None:
        """The time column, if there is one."""
        return self._spec.time

    @property
    def subject(self) -> str | None:
        """The column of those who are followed, as in `patient` or `site:patient`, if there is one."""
        subjects = self._spec.study.subjects
        return None if subjects is None or subjects.are_clusters else subjects.name

    @property
    def schedule(self) -> tuple | None:
        """The values of the time column at which effects are reported."""
        return None if self.time is None else tuple(self._spec.study.visits)

    @property
    def absorbing(self) -> tuple:
        """The levels that no subject leaves, as declared or as the data show."""
        return self._spec.study.absorbing

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the model's columns, in the rows used."""
        return self._spec.data.copy()

    @property
    def parameter_names(self) -> list[str]:
        """The names of the parameters, in the order of every summary."""
        return list(self._spec.layout.names)

    def to_pymc(self) -> Any:
        """The textbook `pymc.Model`, with the group effects explicit, to sample or extend.

        >>> "u_patient" in bo.Model("pain ~ (1 | patient)", bo.datasets.load("pain")).to_pymc().named_vars
        True
        """
        from bayes_ordinal.compute.compile.pytensor_settings import import_pytensor

        import_pytensor()
        from bayes_ordinal.inference.pymc.builder import textbook_model

        return textbook_model(self._spec)

    def to_bambi(self) -> Any:
        """The same model, priors included, as a `bambi.Model`. It needs the `bambi` extra.

        >>> str(bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).to_bambi().formula.main)
        'pain ~ treatment + (1|patient)'
        """
        from bayes_ordinal.compute.compile.pytensor_settings import import_pytensor

        import_pytensor()
        from bayes_ordinal.interop.to_bambi import bambi_model

        return bambi_model(self._spec)

    def fit(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        progress: bool = True,
        method: str = "auto",
        target_accept: float | None = None,
    ) -> "Fit":
        """Sample the posterior with NUTS. A `FitWarning` tells of any reason not to trust it.

        :param draws: draws to keep from each chain.
        :param seed: the same seed gives the same draws. Without one, the fit records the seed that it drew.
        :param method: ``"auto"`` integrates the patient effects out, and interpolates the log-density where that meets
            the same error bound; ``"quadrature"`` never interpolates; ``"explicit"`` samples `to_pymc()`.
        :param target_accept: NUTS's target acceptance. By default it suits the posterior, and rises if draws diverge.

        >>> fit = bo.Model("pain ~ visit + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
        >>> fit.idata["posterior"]["u_patient"].shape
        (4, 1000, 60, 1)
        """
        from bayes_ordinal.inference.nuts.fit import sample

        fit = sample(
            self._spec,
            draws=draws,
            chains=chains,
            seed=seed,
            progress=progress,
            method=method,
            target_accept=target_accept,
        ).belonging_to(self)
        for problem in fit.problems:
            warnings.warn(problem, FitWarning, stacklevel=2)
        return fit

    def __repr__(self) -> str:
        lines = ["Cumulative-link mixed model" if self._spec.groupings else "Cumulative-link model"]
        for heading, texts in facts(self._spec).items():
            for place, text in enumerate(texts):
                lead = "" if place else f"{heading}:"
                lines.append(textwrap.fill(text, 120, initial_indent=f"{lead:<12}", subsequent_indent=" " * 14))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
