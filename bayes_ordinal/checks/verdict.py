"""What one check concludes."""

from typing import Literal, NamedTuple

# Each check's chance of a false alarm, over all its terms and cells.
LEVEL = 0.05


class Verdict(NamedTuple):
    """A finding holds counts and shares, never a subject's id: it goes into reports."""

    status: Literal["ok", "warn", "skipped"]
    finding: str
    advice: str = ""


def skipped(reason: str, advice: str = "") -> Verdict:
    return Verdict("skipped", reason, advice)


def judged(finding: str, advice: list[str]) -> Verdict:
    """A warning if there is anything to do."""
    return Verdict("warn" if advice else "ok", finding, " ".join(advice))


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.{2 if p >= 0.1 else 3}f}"
