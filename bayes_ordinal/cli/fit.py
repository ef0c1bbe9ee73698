"""The commands that fit a model, and that tell a saved fit again."""

from pathlib import Path
from typing import Any

import click

from bayes_ordinal.cli.options import PATH, analysis_options, output_options, quiet_option
from bayes_ordinal.errors import InputError


@click.command(no_args_is_help=True, short_help="Fit a model, print its results, and write a report.")
@click.argument("source")
@click.argument("formula", required=False)
@output_options
@click.option("--save", type=PATH, metavar="FILE.nc", help="Save the fit, with the model's data columns.")
@quiet_option
@analysis_options
def fit(
    source: str, formula: str | None, out: Path | None, ids: bool, csv_folder: Path | None, json_file: Path | None,
    save: Path | None, quiet: bool, **options: Any,
) -> None:  # fmt: skip
    """Fit a model, and print its summary, its conditional and population-averaged effects, and its checks.

    SOURCE is an analysis file (.toml), whose keys the options override. Or it is a data file or a bundled data set,
    with a FORMULA.

    \b
      bayes-ordinal fit models/pain.toml --out pain.html
      bayes-ordinal fit data.csv "pain ~ treatment + (1 | patient)" --levels none,mild,moderate,severe
    """
    from bayes_ordinal.cli.outputs import Outputs
    from bayes_ordinal.cli.sources import analysis_of

    analysis = analysis_of(source, formula, options)
    if save and analysis.engine != "nuts":
        raise InputError(f"--save keeps a posterior, and the engine is {analysis.engine}. Use --json or --csv.")
    outputs = Outputs(out, csv_folder, json_file, save, analysis.settings.get("title"), ids, quiet)
    outputs.check([Path(source), *analysis.files])
    model = analysis.model()
    outputs.check_questions(model.spec, analysis.contrasts, analysis.engine)
    outputs.deliver(analysis.fit(model, progress=not quiet), analysis.contrasts)


@click.command(no_args_is_help=True, short_help="Print the results of a saved fit, and write a report.")
@click.argument("saved", type=PATH)
@output_options
@quiet_option
def report(
    saved: Path, contrasts: list[dict] | None, title: str | None, out: Path | None, ids: bool, csv_folder: Path | None,
    json_file: Path | None, quiet: bool,
) -> None:  # fmt: skip
    """Print and write the results of a SAVED fit, from `fit --save` or Python, without sampling again."""
    from bayes_ordinal.cli.outputs import Outputs
    from bayes_ordinal.io.load import load

    outputs = Outputs(out, csv_folder, json_file, None, title, ids, quiet)
    outputs.check([saved])
    result = load(saved)
    outputs.check_questions(result.spec, contrasts, "nuts")
    outputs.deliver(result, contrasts)
