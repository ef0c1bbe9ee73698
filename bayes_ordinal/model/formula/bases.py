"""Centring, polynomials and splines. Each is fitted once, as if weighted rows were written out, and then recalled."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula.values import Block, Call, column_of_numbers, constant, constants, size, switch

_EXTRAPOLATIONS = ("raise", "clip", "extend")


def _defined(x: np.ndarray) -> np.ndarray:
    if not (abs(x) < 1e100).all():
        raise InputError("Its argument is infinite or undefined in some rows. Change the term or those rows.")
    return x


def _numbered(count: int) -> list[str]:
    return [f"[{number}]" for number in range(1, count + 1)]


def scale(call: Call, x: Any, center: Any = True, scale: Any = True, ddof: Any = 1) -> Any:
    if not isinstance(x, Block):
        return _scaled(call, column_of_numbers(x), center, scale, ddof)

    def compute() -> np.ndarray:
        calls = [replace(call, text=call.text + suffix) for suffix in x.suffixes]
        pairs = zip(calls, x.compute().T, strict=True)
        return np.column_stack([_scaled(its, values, center, scale, ddof) for its, values in pairs])

    return Block(x.suffixes, compute)


def _scaled(call: Call, values: np.ndarray, center: Any, scale: Any, ddof: Any) -> np.ndarray:
    def fit() -> dict[str, float]:
        weights = call.memory.weights
        if isinstance(center, bool):
            middle = np.average(_defined(values), weights=weights) if center else 0.0
        else:
            middle = constant(center, "center")
        if isinstance(scale, bool):
            squares = (weights * (_defined(values) - middle) ** 2).sum()
            spread = np.sqrt(squares / (weights.sum() - constant(ddof, "ddof"))) if scale else 1.0
        else:
            spread = constant(scale, "scale")
        if spread == 0 or (scale is True and spread <= 1e-14 * abs(middle)):
            raise InputError("Its argument is constant in the rows used, or its scale is 0. Leave the term out.")
        return {"center": float(middle), "scale": float(spread)}

    state = call.recall(fit)
    return (values - state["center"]) / state["scale"]


def center(call: Call, x: Any) -> Any:
    return scale(call, x, scale=False)


def poly(call: Call, x: Any, degree: Any = 1, raw: Any = False) -> Block:
    """Orthonormal polynomials, by their recurrence: norm[k+1] p[k+1] = (x - mean[k]) p[k] - norm[k] p[k-1]."""
    values, count = column_of_numbers(x), size(degree, "the degree")
    if switch(raw, "raw"):
        return Block(_numbered(count), lambda: values[:, None] ** np.arange(1, count + 1))

    def fit() -> dict[str, list[float]]:
        if len(np.unique(_defined(values))) <= count:
            raise InputError("The degree must be less than the number of distinct values. Lower it.")
        weights = call.memory.weights
        means, norms = [], [float(np.sqrt(weights.sum()))]
        before, last = np.zeros_like(values), np.full_like(values, 1 / norms[0])
        for _ in range(count):
            means.append(float((weights * values * last**2).sum()))
            rest = (values - means[-1]) * last - norms[-1] * before
            norms.append(float(np.sqrt((weights * rest**2).sum())))
            before, last = last, rest / norms[-1]
        return {"means": means, "norms": norms}

    def compute() -> np.ndarray:
        state = call.recall(fit)
        means, norms = state["means"], np.array(state["norms"])
        columns = [np.zeros_like(values), np.full_like(values, 1 / norms[0])]
        for k in range(count):
            columns.append(((values - means[k]) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
        return np.column_stack(columns[2:])

    return Block(_numbered(count), compute)


def _quantiles(x: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """`count` evenly spaced inner quantiles, R's default kind, of the values as often as their weights say."""
    if len(x) == 0:
        raise InputError("No value lies between its boundary knots. Widen them.")
    order = np.argsort(x)
    ends = np.cumsum(weights[order])
    places = np.arange(1, count + 1) * (ends[-1] - 1) / (count + 1)
    low, high = (x[order[np.searchsorted(ends[:-1], edge(places), "right")]] for edge in (np.floor, np.ceil))
    return low + (high - low) * (places % 1)


def _off_the_ends(knots: np.ndarray, ends: list[float]) -> np.ndarray:
    """As in R, a quantile that falls on an end moves an eighth of the way to the next knot."""
    for end in ends:
        if len(others := knots[knots != end]):
            knots = np.where(knots == end, end + (others[np.argmin(abs(others - end))] - end) / 8, knots)
    return knots


def _ends(x: np.ndarray, both: Any, lower: Any, upper: Any) -> list[float]:
    ends = [
        float(default) if given is None else constant(given, "a bound")
        for given, default in ((lower, _defined(x).min()), (upper, x.max()))
    ]
    ends = ends if both is None else sorted(constants(both, "Boundary.knots"))
    if len(ends) != 2 or not 1e-100 < ends[1] - ends[0] < 1e100:
        raise InputError("A spline needs a column that varies, and two boundary knots that differ.")
    return ends


def _inner_count(df: Any, knots: Any, without: int) -> int:
    """How many inner knots there are. `without` is the df of a spline with none."""
    if df is not None and knots is not None:
        raise InputError("Give df or knots, not both.")
    if knots is not None:
        return size(len(constants(knots, "the knots")) + without, "the knots") - without
    return 0 if df is None else size(df, "df", without) - without


def _checked(knots: Any, ends: list[float], most_equal: int) -> np.ndarray:
    knots = np.sort(np.asarray(knots, float))
    crowded = np.diff([ends[0], *knots, ends[1]]) <= 1e-12 * (ends[1] - ends[0])
    if crowded[0] or crowded[-1] or (knots[most_equal:] == knots[:-most_equal]).any():
        raise InputError(
            "Its knots must differ, and lie inside the range of the values. Lower df, or give knots=c(...)."
        )
    return knots


def _placed(call: Call, x: np.ndarray, knots: Any, count: int, ends: list[float], degree: int) -> np.ndarray:
    """The whole knot sequence of R's bs and ns."""
    if len(np.unique(x)) < count + 2:
        raise InputError("It has more columns than its distinct values can bear. Lower df.")
    if knots is None:
        inside = (ends[0] <= x) & (x <= ends[1])
        inner = _off_the_ends(_quantiles(x[inside], call.memory.weights[inside], count), ends)
    else:
        inner = np.array(constants(knots, "the knots"))
    return np.pad([ends[0], *_checked(inner, ends, degree + 1), ends[1]], degree, "edge")


def _complement(constraints: np.ndarray) -> np.ndarray:
    """Orthonormal columns that each row of constraints sends to 0."""
    return np.linalg.qr(constraints.T + 0.0, mode="complete")[0][:, len(constraints) :]


def _stored(knots: np.ndarray, coefficients: np.ndarray, degree: int, outside: str) -> dict[str, Any]:
    return {"knots": knots.tolist(), "coefficients": coefficients.tolist(), "degree": degree, "outside": outside}


def _spline(x: np.ndarray, state: dict[str, Any]) -> np.ndarray:
    """Combinations of B-splines. `outside` says what happens past the end knots."""
    from scipy.interpolate import BSpline

    curve = BSpline(state["knots"], state["coefficients"], state["degree"])
    low, high = state["knots"][0], state["knots"][-1]
    within = x if state["outside"] == "extend" else x.clip(low, high)
    if state["outside"] == "periodic":
        return curve(x, extrapolate="periodic")
    if state["outside"] == "raise" and ((x < low) | (x > high)).any():
        raise InputError(
            "A bs() spline is known only within the fitted range, which these values leave. Stay within it, "
            "for a contrast with values=(from, to), or use ns(), which extends in a straight line."
        )
    values = curve(within)
    if state["outside"] == "linear" and (past := x != within).any():
        values[past] += curve(within[past], 1) * (x - within)[past, None]
    return values


def _extrapolation(given: Any) -> str:
    if not isinstance(given, str) or given not in _EXTRAPOLATIONS:
        raise InputError(f"Give extrapolation as one of {', '.join(map(repr, _EXTRAPOLATIONS))}.")
    return given


def bs(
    call: Call, x: Any, df: Any = None, knots: Any = None, degree: Any = 3, *, Boundary_knots: Any = None,
    lower_bound: Any = None, upper_bound: Any = None, extrapolation: Any = "raise",
) -> Block:  # fmt: skip
    values, order = column_of_numbers(x), size(degree, "the degree", 0)
    count, outside = _inner_count(df, knots, order), _extrapolation(extrapolation)

    def fit() -> dict[str, Any]:
        placed = _placed(call, values, knots, count, _ends(values, Boundary_knots, lower_bound, upper_bound), order)
        return _stored(placed, np.eye(count + order + 1)[:, 1:], order, outside)

    return Block(_numbered(size(count + order, "df")), lambda: _spline(values, call.recall(fit)))


def ns(call: Call, x: Any, df: Any = None, knots: Any = None, *, Boundary_knots: Any = None) -> Block:
    """Cubic B-splines but the first, in the combinations that do not bend at either end."""
    values, count = column_of_numbers(x), _inner_count(df, knots, 1)

    def fit() -> dict[str, Any]:
        from scipy.interpolate import BSpline

        ends = _ends(values, Boundary_knots, None, None)
        placed, free = _placed(call, values, knots, count, ends, 3), np.eye(count + 4)[:, 1:]
        return _stored(placed, free @ _complement(BSpline(placed, free, 3)(ends, 2)), 3, "linear")

    return Block(_numbered(count + 1), lambda: _spline(values, call.recall(fit)))


def cr(
    call: Call, x: Any, df: Any = None, knots: Any = None, lower_bound: Any = None, upper_bound: Any = None, *,
    cyclic: Any = False, extrapolation: Any = "extend",
) -> Block:  # fmt: skip
    """The natural cubic splines that are 1 at one knot and 0 at the others, in combinations with a mean of 0.

    The knots are quantiles of the distinct values.
    """
    if df is None and knots is None:
        raise InputError("Give df or knots, as in cr(age, df=3).")
    wraps, outside = switch(cyclic, "cyclic"), _extrapolation(extrapolation).replace("extend", "linear")
    values, count = column_of_numbers(x), _inner_count(df, knots, 1 - wraps)

    def fit() -> dict[str, Any]:
        from scipy.interpolate import make_interp_spline

        ends = _ends(values, None, lower_bound, upper_bound)
        distinct = np.unique(values[(ends[0] <= values) & (values <= ends[1])])
        inner = _quantiles(distinct, np.ones(len(distinct)), count) if knots is None else constants(knots, "the knots")
        points, heights = [ends[0], *_checked(inner, ends, 1), ends[1]], np.eye(count + 2 - wraps)
        if wraps:
            curve = make_interp_spline(points, np.vstack([heights, heights[0]]), bc_type="periodic")
        else:
            curve = make_interp_spline(points, heights, bc_type="natural")
        free = _stored(curve.t, curve.c, 3, "periodic" if wraps else outside)
        means = np.average(_spline(values, free), axis=0, weights=call.memory.weights)
        return free | {"coefficients": (curve.c @ _complement(means[None])).tolist()}

    return Block(_numbered(size(count + 1 - wraps, "df")), lambda: _spline(values, call.recall(fit)))
