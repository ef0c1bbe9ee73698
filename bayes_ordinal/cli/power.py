"""The command that plans a trial."""

import io
from pathlib import Path
from typing import Any

import click

from bayes_ordinal.cli.options import PATH, comma_list, quiet_option
from bayes_ordinal.cli.terminal import section
from bayes_ordinal.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")


def _sizes(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    items = comma_list(context, option, text)
    return None if items is None else [click.INT(item, option, context) for item in items]


@click.command(no_args_is_help=True, short_help="Simulate a planned trial's power.")
@click.argument("source", type=PATH)
@click.option("--groups", metavar="N,N,...", callback=_sizes, help="The numbers of patients to try, over all arms.")
@click.option("--trials", type=int, help="Simulated trials for each number (1,000).")
@click.option("--engine", metavar="NAME", help="wald (the default), gee or nuts.")
@click.option("--seed", type=int, help="The same seed gives the same table.")
@click.option("--out", type=PATH, metavar="FILE.png", help="Write the power curve, as PNG, SVG or PDF.")
@click.option("--csv", "csv_file", type=PATH, metavar="FILE", help="Write the table as CSV.")
@click.option("--json", "json_file", type=PATH, metavar="FILE", help="Write the table as JSON.")
@quiet_option
def power(
    source: Path, seed: int | None, out: Path | None, csv_file: Path | None, json_file: Path | None, quiet: bool,
    **options: Any,
) -> None:  # fmt: skip
    """Simulate trials, and print the power for each number of patients.

    SOURCE is an analysis file with a [power] table, whose keys the options override.

    \b
      bayes-ordinal power models/pain-power.toml --out power.png
    """
    from bayes_ordinal.atomic import write_whole
    from bayes_ordinal.cli.outputs import refuse_overwriting
    from bayes_ordinal.io.analysis.analysis import read_analysis
    from bayes_ordinal.io.analysis.planning import planned_power
    from bayes_ordinal.io.export import as_csv, as_json

    given = {"power": {key: value for key, value in options.items() if value is not None}}
    analysis = read_analysis(source.expanduser()).overridden(given | ({} if seed is None else {"seed": seed}))
    refuse_overwriting([out, csv_file, json_file], [source, *analysis.files])
    if out and out.suffix.lower() not in _PICTURES:
        raise InputError(f"--out writes a picture, so end its name in {', '.join(_PICTURES)}. --csv writes the table.")
    table = planned_power(analysis, progress=not quiet)
    if csv_file:
        write_whole(csv_file, as_csv(table))
    if json_file:
        write_whole(json_file, as_json({"power": table}))
    if out:
        from bayes_ordinal.plot.planning import power as curve

        curve(table).savefig(picture := io.BytesIO(), format=out.suffix.lower()[1:], dpi=150)
        write_whole(out, picture.getvalue())
    section(analysis.settings.get("title", "POWER"), table)
