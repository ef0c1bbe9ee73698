"""Random formulas, sound and broken, must give a model or an InputError within a second of CPU and 500 MB.

Run `python -m validation.formulas [seconds] [seed]`.
"""

import random
import resource
import sys
import time
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import bayes_ordinal as bo
from bayes_ordinal.model.formula.codings import CONTRASTS
from bayes_ordinal.model.formula.functions import FUNCTIONS

NUMERIC = ["x", "z", "week", "`CD4+`", "`CD4-`", "base.score", "center", "class", "µg", *(f"v{n}" for n in range(12))]
LABELLED = ["arm", "sev", "site", "smoker", "dose", "many", *(f"b{n}" for n in range(10))]
LITERALS = [
    "0", "1", "2", "3", "9", "50", "51", "0.5", "-1", "1e308", "1e-320", "1e999", "99999999", "9" * 400, "True",
    "FALSE", "None", "'drug'", "'mild'", "'a'", "'`'", '"\\""', "''", "[]", "[1, 2]", "c('a', 'b', 'c')",
    "[[1], [2], [0]]",
    "np.pi", "'clip'", *CONTRASTS, "contr.treatment('drug')", "contr.poly([1, 2, 5])", "contr.helmert(scale=True)",
]  # fmt: skip
KEYS = "df degree knots base levels center scale raw Boundary.knots lower_bound cyclic extrapolation ddof out x"
SIGNS = ["+", "-", "*", "/", "**", "^", "//", "%", "&", "|", "==", "!=", "<", ">=", "%in%"]
DEBRIS = [
    *"()[]{}`'\"\\~|:,.#;@$=!-+*/^%\n\0", "open('MARK', 'w')", "__import__('os')", ".__class__", "lambda: 0", "f'{x}'",
    " for x in x", " if x else ", ":=", "**", "offset(", "(1 | id)", "...", "\ud800", "²", "٣", "1_0", "0x1", "1j",
    " y ",
]  # fmt: skip


def table(rows: int = 600) -> pd.DataFrame:
    """Simulated, with a column of each kind."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    columns = {name.strip("`"): rng.gamma(4, size=rows) for name in NUMERIC}
    columns |= {name: rng.random(rows) < 0.5 for name in LABELLED}
    severities = ["none", "mild", "moderate", "severe"]
    return pd.DataFrame(columns).assign(
        y=rng.integers(4, size=rows), id=row // 4, week=row % 4, x=rng.normal(size=rows), n=rng.integers(4, size=rows),
        arm=np.where(row // 4 % 2, "drug", "placebo"), site=rng.choice(list("abc"), rows),
        sev=pd.Categorical(rng.choice(severities, rows), severities, ordered=True),
        dose=pd.Categorical(rng.choice([10, 5, 20], rows)), many=pd.Categorical(rng.integers(50, size=rows)),
    )  # fmt: skip


def expression(rng: random.Random, depth: int) -> str:
    kind = rng.random() if depth else rng.random() * 0.45
    if kind < 0.3:
        return rng.choice(NUMERIC[:9])
    if kind < 0.37:
        return rng.choice(LABELLED[:6])
    if kind < 0.45:
        return rng.choice(LITERALS)
    if kind < 0.75:
        return f"({expression(rng, depth - 1)} {rng.choice(SIGNS)} {expression(rng, depth - 1)})"
    if kind < 0.8:
        return rng.choice("-~!+") + expression(rng, depth - 1)
    return function(rng, rng.choice(list(FUNCTIONS)), expression(rng, depth - 1), depth - 1)


def function(rng: random.Random, name: str, first: str, depth: int) -> str:
    def argument() -> str:
        return rng.choice(LITERALS) if rng.random() < 0.7 else expression(rng, depth)

    arguments = [first, *(argument() for _ in range(rng.choice([0, 0, 0, 1, 1, 2])))]
    arguments += [f"{rng.choice(KEYS.split())}={argument()}" for _ in range(rng.choice([0, 0, 0, 1, 2]))]
    return f"{name}({', '.join(arguments)})"


def variable(rng: random.Random) -> str:
    kind = rng.random()
    if kind < 0.5:
        return rng.choice(NUMERIC + LABELLED)
    if kind < 0.65:
        return f"I({expression(rng, 3)})"
    if kind < 0.72:
        return f"{rng.choice(['bs', 'ns', 'cr', 'poly'])}({expression(rng, 1)}, {rng.choice([1, 2, 3, 4, 7, 22, 50])})"
    if kind < 0.85:
        return function(rng, rng.choice(["bs", "ns", "cr", "poly", "scale", "log", "offset"]), expression(rng, 1), 1)
    first = rng.choice([*LABELLED[:6], "week", expression(rng, 2)])
    return function(rng, rng.choice(["C", "factor", "after_baseline"]), first, 1)


def terms(rng: random.Random, depth: int) -> str:
    kind = rng.random() if depth else 0
    if kind < 0.35:
        return variable(rng)
    if kind < 0.8:
        return f"{terms(rng, depth - 1)} {rng.choice('++++++::**/-')} {terms(rng, depth - 1)}"
    if kind < 0.9:
        return f"({terms(rng, depth - 1)}){rng.choice(['', '', '^2', '**3', '^10', '^99999999'])}"
    if kind < 0.94:
        return f" {rng.choice('+*:/')} ".join(rng.sample(rng.choice([NUMERIC, LABELLED[6:]]), rng.randint(2, 10)))
    effects = rng.choice(["1", "0", terms(rng, 1), f"0 + {variable(rng)}"])
    return f"{variable(rng)} + ({effects} {rng.choice(['|', '||'])} {rng.choice(['id', 'site/id', 'arm:site', 'x'])})"


def damaged(rng: random.Random, text: str) -> str:
    start = rng.randrange(len(text))
    stop, kind = min(start + rng.randint(1, 12), len(text)), rng.random()
    if kind < 0.5:
        return text[:start] + rng.choice(DEBRIS) + text[start:]
    if kind < 0.7:
        return text[:start] + text[stop:]
    times = rng.choice([2, 30, 140, 900, 3000, 40_000])
    if kind < 0.85:
        return text[:start] + rng.choice([text[start:stop], rng.choice(DEBRIS)]) * times + text[stop:]
    return f"y ~ {rng.choice(['(', 'I(', 'scale(', 'I(-']) * times}{variable(rng)}{')' * times}"


def case(rng: random.Random) -> tuple[str, dict[str, str]]:
    formula = f"y ~ {terms(rng, rng.randint(0, 3))}"
    while rng.random() < 0.25:
        formula = damaged(rng, formula) or "~"
    options = {key: f"~ {terms(rng, 1)}" for key in ("nominal", "scale") if rng.random() < 0.05}
    return formula, options | ({"weights": "n"} if rng.random() < 0.1 else {})


def outcome(formula: str, options: dict[str, str], data: pd.DataFrame) -> str:
    """Any other error and any warning is raised. A model must give the rows that it saw the design that they had."""
    with warnings.catch_warnings(action="error"):
        try:
            spec = bo.Model(formula, data, **options).spec
        except bo.InputError:
            return "refused"
        again = spec.encoder.design(spec.data.iloc[:5]).all_columns()
    for new, old in zip(again, spec.design.all_columns(), strict=True):
        np.testing.assert_allclose(new, old[:5], atol=1e-9 * abs(old).max())
    return "model"


def main(seconds: float = 600, seed: int = 0) -> int:
    rng, data, counts, slowest = random.Random(seed), table(), Counter[str](), (0.0, "")
    outcome("y ~ arm + ns(x, 3)", {}, data)  # imports
    end = time.process_time() + seconds
    while (start := time.process_time()) < end:
        formula, options = case(rng)
        try:
            found = outcome(formula, options, data)
        except Exception as error:
            found = "failed"
            print(f"{ascii(formula)[:300]} {options}: {ascii(error)[:200]}", flush=True)
        counts[found] += 1
        slowest = max(slowest, (time.process_time() - start, f"{ascii(formula)[:300]} {options}"))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{dict(counts)}; peak memory {megabytes:.0f} MB; slowest {slowest[0]:.2f} s: {slowest[1]}")
    return int(counts["failed"] > 0 or slowest[0] > 1 or megabytes > 500)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
