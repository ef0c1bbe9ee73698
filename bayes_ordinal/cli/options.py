"""Options that stand for the keys of an analysis file, and those that say what to write."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)


def comma_list(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    """Split as a row of a CSV file, so that quotes protect a comma."""
    if text is None:
        return None
    items = [item.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for item in row]
    if not items or not all(items):
        raise click.BadParameter(f"{text!r} has an empty item. Write a list such as {option.metavar}.")
    return items


def _visits(context: click.Context, option: click.Parameter, text: str | None) -> list | None:
    """Numbers if all are numbers, and else labels."""
    items = comma_list(context, option, text)
    try:
        return None if items is None else [float(item) for item in items]
    except ValueError:
        return items


def _absorbing(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    """An empty text says that there are none. The word "none" is too often a level."""
    return [] if text == "" else comma_list(context, option, text)


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in text for text in texts):
        raise click.BadParameter(f"write {option.metavar}.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts)} or None


def _contrasts(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> list[dict] | None:
    return [{"variable": name} for name in names] or None


def _together(*options: Callable) -> Callable[[Callable], Any]:
    def decorate(command: Callable) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


analysis_options = _together(
    click.option("--levels", metavar="LOW,...,HIGH", callback=comma_list, help="The outcome's levels, lowest first."),
    click.option("--link", metavar="NAME", help="logit (the default), probit, cloglog or loglog."),
    click.option("--reference", metavar="COLUMN=LEVEL", multiple=True, callback=_pairs, help="A reference level."),
    click.option(
        "--prior", "priors", metavar="TERM=PRIOR", multiple=True, callback=_pairs, help='Such as "age=normal(0, 0.1)".'
    ),
    click.option("--subject", metavar="COLUMN", help="The column of those who are followed."),
    click.option("--time", metavar="COLUMN", help="The visit column."),
    click.option("--schedule", metavar="FIRST,...,LAST", callback=_visits, help="The planned visits, in order."),
    click.option(
        "--absorbing", metavar="LEVEL,...", callback=_absorbing, help='Levels that nobody leaves, or "" for none.'
    ),
    click.option("--weights", metavar="COLUMN", help="How often each row repeats."),
    click.option("--group-weights", metavar="COLUMN", help="How often each whole group repeats."),
    click.option("--nominal", metavar="FORMULA", help='Terms with a coefficient per cut, such as "~ treatment".'),
    click.option("--scale", metavar="FORMULA", help="Terms that change the latent spread."),
    click.option("--thresholds", metavar="NAME", help="flexible (the default), equidistant or symmetric."),
    click.option("--engine", metavar="NAME", help="nuts (the default), wald or gee."),
    click.option("--seed", type=int, help="NUTS: the same seed gives the same draws."),
    click.option("--draws", type=int, help="NUTS: draws from each chain (1,000)."),
    click.option("--chains", type=int, help="NUTS: chains (4)."),
    click.option("--target-accept", type=float, help="NUTS: the target acceptance, such as 0.99."),
    click.option("--association", metavar="NAME", help="GEE: independence (the default) or uniform."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--header", type=int, metavar="ROW", help="The row of the column names, counted from 1."),
    click.option("--missing", metavar="CODE,...", callback=comma_list, help="Further values that mean missing."),
    click.option("--decimal", metavar="MARK", help="The decimal mark, if it is in doubt."),
    click.option("--separator", metavar="CHARACTER", help="The character between fields."),
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as cp1251."),
)
output_options = _together(
    click.option("--contrast", "contrasts", metavar="COLUMN", multiple=True, callback=_contrasts,
                 help="A predictor whose effect is wanted. By default, all."),
    click.option("--title", help="The report's title."),
    click.option("--out", type=PATH, metavar="FILE.html", help="Write the report."),
    click.option("--ids", is_flag=True, help="List each group's own effect in the report, by id."),
    click.option("--csv", "csv_folder", type=PATH, metavar="FOLDER", help="Write each table as a CSV file."),
    click.option("--json", "json_file", type=PATH, metavar="FILE", help="Write all tables as one JSON file."),
)  # fmt: skip
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
