"""Write tests/data/released: small fits of simulated data, and the numbers that the release gave for them.

Name the cases on the command line. Commit 0a60238 wrote them in format 2, but for `version-3`, and for
`terms-version-1`, which is the case "terms" as commit 7ad1184 saved it.
The files stand for what users have saved, so a case that exists is never written again.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_ordinal as bo

FOLDER = Path(__file__).parents[1] / "tests" / "data" / "released"
ROWS = 120
SEVERITIES = ["none", "mild", "moderate", "severe"]
# By name: the formula, the options, and the variables to contrast.
CASES = {
    "terms": (
        "y ~ arm + ns(x, df=3) + I(smoker + diabetic + obese) + I((x > 3) + (z > 3)) + I(sev >= 'moderate')"
        " + log(age, spare) - offset(z)",
        {"priors": {"ns(x, df=3)": "normal(0, 3)"}},
        ["arm", "sev"],
    ),
    "quoted": ("y ~ arm + scale(`CD4+`) + scale(`CD4-`)", {}, ["arm"]),
    "codings": (
        "y ~ C(arm, contr.treatment('placebo')) + C(sev, contr.poly) + C(site, levels=['c', 'a', 'b'])"
        " + C(week, contr.sum) + C(np.where(x > 2, 'x 10', 'x 9')) + C(smoker, contr.helmert):z",
        {"reference": {"sev": "moderate", "week": 2}},
        ["arm", "site", "week"],
    ),
    "weights": (
        "y ~ arm + scale(age) + bs(x, df=4) + poly(z, 2) + cr(spare, df=2) + center(`CD4+`)",
        {"weights": "n"},
        ["arm"],
    ),
    "long-scale": ("score ~ arm", {"levels": list(range(21))}, ["arm"]),
    "version-3": (
        "y ~ factor(week) + arm:after_baseline(week) + ns(x, df=2) + scale(age) + poly(z, 2) + C(site, contr.sum)"
        " + I(sev >= 'moderate') + I(smoker + obese) + (1 | id)",
        {"weights": "n"},
        ["arm", "sev"],
    ),
    "visits": ("y ~ arm + visit", {}, ["visit"]),
    "labels": ("stray ~ arm + weight + day + answer + (1 | id)", {"time": "day"}, ["arm", "day"]),
}


def simulated() -> pd.DataFrame:
    rng, row = np.random.default_rng(14), np.arange(ROWS)
    data = pd.DataFrame({
        "arm": np.where(row // 4 % 2, "drug", "placebo"), "week": row % 4 * 2, "n": rng.integers(1, 5, ROWS),
        "x": rng.exponential(3, ROWS).round(), "z": rng.uniform(1, 6, ROWS).round(2),
        "age": rng.integers(20, 80, ROWS), "spare": rng.uniform(2, 9, ROWS).round(2),
        "CD4+": rng.normal(800, 200, ROWS).round(), "CD4-": rng.normal(3, 1, ROWS).round(2),
        "sev": pd.Categorical(rng.choice(SEVERITIES, ROWS), SEVERITIES, ordered=True),
        "site": rng.choice(list("abc"), ROWS), "weight": [f"{60 + n // 4 % 15} kg" for n in row],
        "day": np.array(["Day -7", "Day -1", "Day 1", "Day 7"])[row % 4],
        "answer": rng.choice(["Yes", "yes", "No", "no"], ROWS),
        "id": [("P-{}", "p-{}", "P 1.{}", "P+{}", "p{:03}")[n % 5].format(n // 5 * 4 + 2) for n in row // 4],
    } | {name: rng.random(ROWS) < 0.5 for name in ("smoker", "diabetic", "obese")})  # fmt: skip
    data["visit"] = np.array(["baseline", "Week 2", "Week 6", "Month 3"])[row % 4]
    latent = rng.logistic(size=ROWS) + (data["arm"] == "drug") + 0.1 * data["x"]
    data["y"] = np.digitize(latent, [0, 1.5])
    data["score"] = (12 + 1.5 * latent).round().clip(0, 20).astype(int)
    data["stray"] = np.where(row % 40 == 3, 9, 1 + np.digitize(latent, [-1.5, -0.5, 0.3, 1, 2, 3]))
    data.loc[5, ["y", "stray"]] = np.nan
    return data


def numbers(fit: bo.Fit, variables: list[str]) -> dict:
    rows = fit.model.data.iloc[::17]
    new = rows.assign(
        **{name: rows[name] * 0.9 + 0.1 * rows[name].mean() for name in ("x", "z", "age") if name in rows}
    )
    new = new.drop(columns=fit.spec.outcome).astype(
        {name: object for name in new.select_dtypes("category") if name != fit.spec.outcome}
    )
    tables = {"summary": fit.summary(), "probabilities": bo.probabilities(fit, new, by="arm", target="population")}
    tables |= {name: bo.contrast(fit, name, newdata=new, target="population") for name in variables}
    return {
        "names": fit.model.parameter_names,
        "groups": [group.labels.tolist() for group in fit.spec.groupings],
        "new": new.to_dict("list"),
        "contrasts": variables,
        "tables": {key: table[["estimate", "lower", "upper"]].to_numpy().tolist() for key, table in tables.items()},
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", bo.FitWarning)
    for name in sys.argv[1:]:
        formula, options, variables = CASES[name.removesuffix("-version-1")]
        path = FOLDER / f"{name}.nc"
        if path.exists():
            fit = bo.load(path)
        else:
            fit = bo.Model(formula, simulated(), **options).fit(draws=10, chains=2, seed=1, progress=False)
            fit.save(path)
        path.with_suffix(".json").write_text(json.dumps(numbers(fit, variables)) + "\n")
