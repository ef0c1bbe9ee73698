"""The design that every peer gets: centred and scaled, which speeds it and makes its priors match ours."""

import pandas as pd
from formulaic import model_matrix

from benchmarks.cases import Case


def standardise(case: Case, data: pd.DataFrame) -> pd.DataFrame:
    """Columns `x0`, `x1`, ..., the rating `y`, a code from 0 for each group, and the `slope` variable."""
    matrix = pd.DataFrame(model_matrix(case.fixed, data)).drop(columns="Intercept")
    matrix.columns = [f"x{number}" for number in range(matrix.shape[1])]
    if case.slope:
        matrix["slope"] = data[case.slope]
    codes = {group: pd.factorize(data[group])[0] for group in case.groups}
    return ((matrix - matrix.mean()) / matrix.std()).assign(y=data[case.outcome], **codes)


def predictors(design: pd.DataFrame) -> list[str]:
    return list(design.filter(regex=r"^x\d+$"))


def formula(case: Case, design: pd.DataFrame) -> str:
    return case.formula_with("y", " + ".join(predictors(design)), case.slope and "slope")
