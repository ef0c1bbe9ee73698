"""`check`: every check in one table."""

import html
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayes_ordinal.checks.data.dropout import dropout
from bayes_ordinal.checks.data.few_groups import few_groups
from bayes_ordinal.checks.data.rows import rows
from bayes_ordinal.checks.data.separation import separation
from bayes_ordinal.checks.data.sparse_cells import sparse_cells
from bayes_ordinal.checks.model.association import association
from bayes_ordinal.checks.model.category_fit import category_fit
from bayes_ordinal.checks.model.group_normality import group_normality
from bayes_ordinal.checks.model.group_slopes import group_slopes
from bayes_ordinal.checks.model.prior_sensitivity import prior_sensitivity
from bayes_ordinal.checks.model.proportional_odds import proportional_odds
from bayes_ordinal.checks.model.sampling import convergence, sampling
from bayes_ordinal.checks.model.scores import scores_of
from bayes_ordinal.checks.verdict import Verdict, skipped
from bayes_ordinal.checks.visits import order_needed
from bayes_ordinal.errors import InputError
from bayes_ordinal.public_model import Model
from bayes_ordinal.results.guards import has_covariance, has_draws, is_marginal
from bayes_ordinal.results.result import Result

_OF_DATA = (rows, dropout, sparse_cells, separation, few_groups)
_OF_SCORES = (category_fit, proportional_odds, group_slopes, group_normality)
_NAMES = ("sampling", *(function.__name__ for function in (*_OF_DATA, *_OF_SCORES, prior_sensitivity)))
_ORDER = (
    "One fault can trip several checks. Mend missing terms first, then the group effects, then the effects by cut, "
    "and check again after each. "
)
_WIDTH, _INDENT = 110, 28
_MARKS = {"ok": "", "warn": "font-weight: bold; color: #c2570c", "skipped": "opacity: 0.65"}


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    """What `bo.check` returns. `table` has a `status` (ok, warn or skipped), `finding` and `advice` for each check.

    Where advice gives a call, that is its last line, with your table under the name `data`.

    >>> checks = bo.check(bo.Model("rating ~ temp + (1 | judge)", bo.datasets.load("wine")))
    >>> checks.ok, checks.table.loc["few_groups", "finding"]
    (False, 'There are 9 judges.')
    """

    subject: str
    table: pd.DataFrame

    @property
    def ok(self) -> bool:
        """Whether no check warns."""
        return not (self.table["status"] == "warn").any()

    def _lines_around(self) -> tuple[str, str]:
        counts = self.table["status"].value_counts()
        tally = ", ".join(f"{counts[status]} {status}" for status in ("warn", "ok", "skipped") if status in counts)
        warned = self.table["status"][[function.__name__ for function in _OF_SCORES]].eq("warn").sum()
        closing = _ORDER if warned > 1 else ""
        return (
            f"Checks of {self.subject}: {tally}",
            f"{closing}The manual explains each check (docs/checks.md).",
        )

    def __repr__(self) -> str:
        (heading, closing), margin = self._lines_around(), " " * _INDENT
        lines = [heading]
        for name, status, finding, advice in self.table.itertuples():
            lead = f"{status.upper() if status == 'warn' else status:<9}{name}".ljust(_INDENT)
            words, *calls = advice.split("\n")
            lines += textwrap.wrap(
                finding, _WIDTH, initial_indent=lead, subsequent_indent=margin, break_on_hyphens=False
            )
            lines += textwrap.wrap(words, _WIDTH, initial_indent=f"{margin}-> ", subsequent_indent=f"{margin}   ")
            # A call stays on one line, to be copied.
            lines += [f"{margin}   {call}" for call in calls]
        return "\n".join([*lines, textwrap.fill(closing, _WIDTH)])

    def _repr_html_(self) -> str:
        def row(tag: str, *cells: str) -> str:
            style = "text-align: left; vertical-align: top"
            return "<tr>" + "".join(f'<{tag} style="{style}">{cell}</{tag}>' for cell in cells) + "</tr>"

        (heading, closing), body = map(html.escape, self._lines_around()), []
        for name, status, finding, advice in self.table.map(html.escape).itertuples():
            words, *calls = advice.split("\n")
            words += "".join(f'<pre style="white-space: pre-wrap">{call}</pre>' for call in calls)
            body.append(row("td", name, f'<span style="{_MARKS[status]}">{status}</span>', finding, words))
        table = f"<table><thead>{row('th', 'check', *self.table)}</thead><tbody>{''.join(body)}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}<p>{closing}</p></div>'


def _of_result(result: Result) -> dict[str, Verdict]:
    found = {}
    if has_draws(result):
        found["sampling"] = sampling(result)
    elif has_covariance(result):
        found["sampling"] = convergence(result)
        if not result.converged:
            return dict.fromkeys(_NAMES, skipped("The search did not converge.")) | found
    if result.has_group_effects and (mend := order_needed(result.spec)):
        found |= {function.__name__: skipped("It needs the order of the visits.", mend) for function in _OF_SCORES}
    else:
        scores = scores_of(result)
        found |= {function.__name__: function(result, scores) for function in _OF_SCORES}
    found["prior_sensitivity"] = prior_sensitivity(result)
    if is_marginal(result):
        found |= dict.fromkeys(("group_slopes", "group_normality"), skipped("GEE assumes nothing of group effects."))
        found["association"] = association(result)
    return found


def check(result_or_model: Any) -> Checks:
    """Review the data, the computation and the model's assumptions, and say what to do next.

    A Model gets the checks of its data. A Fit or a Wald result is also compared with its own replicates, at 5% for
    each check. A GEE result gets robust tests, and a last check of its working association.

    >>> model = bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain"))
    >>> bo.check(bo.wald(model)).table.loc[["group_slopes", "prior_sensitivity"], "status"].tolist()
    ['ok', 'skipped']
    """
    found = dict.fromkeys(_NAMES, skipped("It needs a fit."))
    if isinstance(result_or_model, Model):
        spec, subject = result_or_model.spec, "the data for"
    elif isinstance(result_or_model, Result):
        spec, subject = result_or_model.stated, f"the {result_or_model.engine} fit of"
        found |= _of_result(result_or_model)
    else:
        raise InputError(
            f"check takes a Model or a result of model.fit(), bo.wald or bo.gee, not {type(result_or_model).__name__}."
        )
    found |= {function.__name__: function(spec) for function in _OF_DATA}
    return Checks(f"{subject} {spec.formula}", pd.DataFrame(list(found.values()), pd.Index(list(found), name="check")))
