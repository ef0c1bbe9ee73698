"""Everything that is measured, and its goals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from benchmarks import cases
from benchmarks.calls import CALLS
from benchmarks.cases import Case
from benchmarks.jobs import Job

OURS = "bayes_ordinal"
# With nutpie's default regularisation, the low-rank matrix overfits a few hundred effects and mixes far worse.
LOW_RANK = {"adaptation": "low_rank", "mass_matrix_gamma": 0.1}
SAMPLERS = {
    "bambi": Job("with_bambi.nuts", options={"sampler": "pymc"}),
    "bambi-nutpie": Job("with_bambi.nuts", options={"sampler": "nutpie"}),
    "pymc": Job("by_hand.nuts"),
    "pymc-centred": Job("by_hand.nuts", options={"centred": True, "nutpie": LOW_RANK}),
    "brms": Job("with_r.brms", cache="none"),
}
UNINTERPOLATED = Job("ours.nuts", options={"method": "quadrature"})
# Samplers take minutes on these, so only those that are quickest on smaller data run. `--peers` runs any.
QUICKEST = {
    "nuts-5000x6": ("pymc", "pymc-centred", "bambi-nutpie"),
    "probit-5000x6": ("pymc-centred",),
    "nuts-10000x3": ("pymc",),
    "probit-10000x3": ("pymc",),
    "structure-null-slopes": ("pymc", "pymc-centred"),
    "structure-crossed": ("pymc", "pymc-centred", "bambi-nutpie"),
}
SIZES = {
    "60x3": (cases.SMALL, "60 x 3", 30),
    "600x4": (cases.MEDIUM, "600 x 4 with age", 50),
    "5000x6": (cases.LARGE, "5,000 x 6 with age", 100),
    "10000x3": (cases.FACTORS, "10,000 x 3, factors only", 1000),
}


@dataclass(frozen=True)
class Goal:
    """One row of a table: our job's `metric` beside a yardstick.

    The yardstick is the best peer's same metric, or else `base`, a (job, metric) of the workload or a number.
    We are to be `at_least` so many times better than it, or to cost `at_most` so many times as much.
    """

    label: str
    metric: str
    at_least: float | None = None
    at_most: float | None = None
    job: str = OURS
    base: tuple[str, str] | float | None = None


@dataclass(frozen=True)
class Workload:
    """Jobs that are run and stored together. The first word of the name is the section."""

    name: str
    title: str
    goals: list[Goal]
    ours: dict[str, Job]
    peers: dict[str, Job] = field(default_factory=dict)
    on_request: tuple[str, ...] = ()  # peers that run only when --peers names them

    @property
    def section(self) -> str:
        return self.name.split("-")[0]


def _nuts(name: str, title: str, case: Case, times: int, later: int = 0) -> Workload:
    goals = [Goal("whole fit", "first_rate", times), Goal("sampling alone", "sampling_rate")]
    goals += [Goal("later fit", "later_rate", later)] if later else []
    # What is left of the gain where no polynomial is accurate enough.
    goals += [Goal('whole fit, `method="quadrature"`', "first_rate", job="quadrature")]
    stages = ("first", "later") if later else ("first",)
    jobs = {peer: replace(job, case=case, stages=stages) for peer, job in SAMPLERS.items()}
    others = tuple(peer for peer in SAMPLERS if peer not in QUICKEST.get(name, SAMPLERS))
    ours = {OURS: Job("ours.nuts", case, stages=stages), "quadrature": replace(UNINTERPOLATED, case=case)}
    return Workload(name, title, goals, ours, jobs, others)


def _sampling() -> Iterator[Workload]:
    for size, (case, title, times) in SIZES.items():
        yield _nuts(f"nuts-{size}", title, case, times, later=100 if size == "60x3" else 0)
    for size, (case, title, times) in SIZES.items():
        yield _nuts(f"probit-{size}", title, replace(case, link="probit"), times // 2)
    yield _nuts("structure-12x400", "12 groups x 400", cases.FEW_GROUPS, 10)
    yield _nuts("structure-none", "2,400 rows, no group", cases.NO_GROUP, 10)
    yield _nuts("structure-slopes", "schizophrenia, correlated slopes", cases.SLOPES, 10)
    yield _nuts("structure-null-slopes", "5,000 x 6, slopes whose sd is 0", cases.NULL_SLOPES, 10)
    yield _nuts("structure-nested", "tvsfp, nested", cases.NESTED, 10)
    yield _nuts("structure-crossed", "trolley, crossed", cases.CROSSED, 10)
    peers = {peer: replace(job, cache="cold") for peer, job in SAMPLERS.items() if peer.startswith("bambi")}
    goals = [Goal("whole fit", "first_s", 1)]
    yield Workload("cold-60x3", "60 x 3", goals, {OURS: Job("ours.nuts", cache="cold")}, peers)


def _estimate(engine: str, case: Case) -> Job:
    return Job("ours.estimate", case, {"engine": engine}, stages=("first", "later"))


def _frequentist() -> Iterator[Workload]:
    for name, title, case, nodes, times in [
        ("600x4", "600 x 4 with age, nAGQ = 10", cases.MEDIUM, 10, 300),
        ("5000x6", "5,000 x 6 with age, nAGQ = 10", cases.LARGE, 10, 300),
        ("slopes", "schizophrenia, correlated slopes", cases.SLOPES, 1, 10),
        ("crossed", "trolley, crossed", cases.CROSSED, 1, 10),
    ]:
        goals = [Goal("later call", "later_s", times)]
        clmm = Job("with_r.clmm", case, {"nAGQ": nodes}, cache="none")
        yield Workload(f"wald-{name}", title, goals, {OURS: _estimate("wald", case)}, {"clmm": clmm})
    peers = {"statsmodels": Job("with_statsmodels.gee", cases.MEDIUM, cache="none")}
    ours = {OURS: _estimate("gee", cases.MEDIUM)}
    alone = Goal("`bo.gee` on a built Model", "call_s", 10, base=("statsmodels", "later_s"))
    yield Workload("gee-600x4", "600 x 4 with age", [Goal("from the DataFrame", "later_s", 10), alone], ours, peers)


def _interface() -> Iterator[Workload]:
    bounds = {"probabilities": 1, "contrast": 1, "check": 3}
    for size in ("60x3", "5000x6"):
        case, title, _ = SIZES[size]
        # `alternatives` samples with Bambi, which takes minutes at the large size.
        names = [name for name in CALLS if name != "alternatives" or case == cases.SMALL]
        labels = {name: re.sub(r"^\S+", r"`\g<0>`", name) for name in names}
        goals = [Goal(labels[name], f"{name}_s", at_most=bounds.get(name), base=(OURS, "fit_s")) for name in names]
        yield Workload(f"functions-{size}", title, goals, {OURS: Job("ours.functions", case, {"calls": names})})
        ours = {OURS: Job("commands.report", case)}
        yield Workload(f"command-{size}", title, [Goal("`bayes-ordinal fit`, to a report", "first_s")], ours)
        ours = {OURS: Job("commands.saved_report", case)}
        yield Workload(f"command-report-{size}", title, [Goal("`bayes-ordinal report`", "first_s")], ours)
    for patients in (60, 5000):
        ours = {OURS: Job("commands.power", Case(patients, 3), trials=1000)}
        goals = [Goal("`bayes-ordinal power`, 1,000 trials, to a picture", "first_s")]
        yield Workload(f"command-power-{patients}x3", f"{patients:,} x 3", goals, ours)
    ours = {OURS: Job("commands.usage", cache="none")}
    yield Workload("command-help", "start-up", [Goal("`bayes-ordinal --help`", "first_s")], ours)
    imports = {name: Job("commands.importing", options={"package": name}, cache="none") for name in (OURS, "pymc")}
    goals = [Goal("`import bayes_ordinal`", "first_s", at_most=0.25, base=("pymc", "first_s"))]
    yield Workload("command-import", "start-up", goals, imports)


def _scaling() -> Iterator[Workload]:
    nuts, wald = Job("ours.nuts", stages=("first", "later")), _estimate("wald", cases.SMALL)
    for name, job, patients in [("NUTS", nuts, 300), ("Wald", wald, 5000)]:
        small, large = f"{patients:,} x 6", f"{10 * patients:,} x 6"
        jobs = {small: replace(job, case=Case(patients, 6)), large: replace(job, case=Case(10 * patients, 6))}
        metrics = {"later fit": "later_s", "memory beyond imports": "added_mb"}
        goals = [Goal(label, metric, at_most=12, job=large, base=(small, metric)) for label, metric in metrics.items()]
        yield Workload(f"scaling-{name.lower()}", f"{name}, {large}", goals, jobs)
    jobs = {f"{count} categories": replace(UNINTERPOLATED, case=Case(1000, 4, categories=count)) for count in (4, 20)}
    # No growth, with a fifth allowed for timing noise.
    goal = Goal("a gradient", "gradient_us", at_most=1.2, job="20 categories", base=("4 categories", "gradient_us"))
    yield Workload("scaling-categories", "1,000 x 4, 20 categories", [goal], jobs)


def _simulation() -> Iterator[Workload]:
    ours, clmm = Job("ours.power", trials=5000), Job("with_r.clmm", options={"nAGQ": 1}, trials=250, cache="none")
    goals = [Goal("against 250 fits", "later_s", 1)]
    yield Workload("power-clmm", "5,000 Wald trials", goals, {OURS: ours}, {"clmm": clmm})
    jobs = {"one worker": replace(ours, options={"workers": 1}), "two workers": replace(ours, options={"workers": 2})}
    goals = [Goal("two workers", "later_s", 1.7, job="two workers", base=("one worker", "later_s"))]
    yield Workload("power-workers", "5,000 Wald trials", goals, jobs)


def _million() -> Iterator[Workload]:
    goals = [Goal("whole fit", "first_s"), Goal("peak memory", "peak_mb", at_most=1, base=4000.0)]
    wald = Job("ours.estimate", cases.MILLION, {"engine": "wald"})
    yield Workload("million-wald", "Wald", goals, {OURS: wald})
    yield Workload("million-nuts", "NUTS", goals, {OURS: Job("ours.nuts", cases.MILLION)})


WORKLOADS = [*_sampling(), *_frequentist(), *_interface(), *_scaling(), *_simulation(), *_million()]
SECTIONS = {
    "nuts": "NUTS, logit link",
    "probit": "NUTS, probit link",
    "structure": "NUTS, other group structures",
    "cold": "A first fit on empty caches",
    "wald": "Wald fits",
    "gee": "GEE",
    "functions": "Other functions, against the fit's own time",
    "command": "From process start",
    "scaling": "More rows and more categories",
    "power": "Power at 60 x 3",
    "million": "A million rows, 100,000 patients",
}
