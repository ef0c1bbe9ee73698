"""The `bayes-ordinal` command. Only click loads until a command runs, so that `--help` is instant."""

import click

from bayes_ordinal import __version__
from bayes_ordinal.cli.fit import fit, report
from bayes_ordinal.cli.power import power
from bayes_ordinal.cli.terminal import Commands


@click.group(cls=Commands, commands=[fit, power, report], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="bayes-ordinal")
def main() -> None:
    """Cumulative-link mixed models for repeated ordered ratings."""
