"""What a command prints and writes of a result."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_ordinal.atomic import writable, write_whole
from bayes_ordinal.cli.terminal import section, status
from bayes_ordinal.errors import InputError
from bayes_ordinal.io.export import as_csv, as_json, is_exported
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.table import Table

if TYPE_CHECKING:
    from bayes_ordinal.reporting.findings import Findings
    from bayes_ordinal.reporting.questions import Contrasts

_TABLE_FILE = re.compile(
    r"((contrast-\d+|probabilities)-(conditional|population|group)|summary|heterogeneity|engines|checks)\.csv"
)


def _table_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _TABLE_FILE.fullmatch(file.name))


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Each output must be a place to write, and no other file of the run."""
    files = [writable(path) for path in outputs if path]
    for first, second in combinations(files, 2):
        if first == second:
            raise InputError(f"Two outputs would both be {first.name!r}. Give each its own name.")
    for source in [path.expanduser() for path in inputs if path and os.path.exists(path.expanduser())]:
        if any(os.path.exists(file) and file.samefile(source) for file in files):
            raise InputError(f"Writing would replace {str(source)!r}, which this run reads. Choose another name.")


@dataclass(frozen=True)
class Outputs:
    report: Path | None
    csv_folder: Path | None
    json_file: Path | None
    save: Path | None
    title: str | None
    ids: bool
    quiet: bool

    def check(self, inputs: list[Path | None]) -> None:
        """Before the fit, so that no fit is lost to a mistyped folder."""
        tables: list[Path] = []
        if (folder := self.csv_folder) and os.path.isdir(folder):
            tables = list({folder / "summary.csv", *_table_files(folder)})
        elif folder:
            tables = [folder]
            if os.path.exists(folder) or folder.suffix.lower() == ".csv":
                raise InputError(
                    f"--csv takes a folder, as there are several tables; {str(folder)!r} is a file's name."
                )
        refuse_overwriting([self.report, self.json_file, self.save, *tables], inputs)
        if self.report:
            from bayes_ordinal.reporting.report import check_destination

            check_destination(self.report)
        elif self.ids:
            raise InputError("--ids adds to the report. Name one with --out.")

    def check_questions(self, spec: Spec, contrasts: "Contrasts", engine: str) -> None:
        from bayes_ordinal.reporting.questions import requests

        requests(spec, contrasts)
        if self.ids and (engine == "gee" or not spec.groupings):
            raise InputError("--ids lists group effects, which needs a group term and the engine nuts or wald.")

    def _say(self, text: str) -> None:
        if not self.quiet:
            status(text)

    def _write_tables(self, folder: Path, tables: dict[str, Any]) -> None:
        folder.mkdir(exist_ok=True)
        for name, table in tables.items():
            write_whole(folder / f"{name}.csv", as_csv(table))
        # Left in place, another model's table would pass for one of this run.
        for file in _table_files(folder):
            if file.stem not in tables and is_exported(file):
                file.unlink()
                self._say(f"Removed {file}, a table of an earlier run")

    def deliver(self, result: Any, contrasts: "Contrasts") -> None:
        from bayes_ordinal.reporting.findings import gather

        if self.save:
            result.save(self.save)
            self._say(f"Saved the fit in {self.save}")
        self._say("Computing effects and checks")
        findings = gather(result, contrasts)
        # Files come first: a pipe that closes early, as `| head` does, ends the printing.
        if self.csv_folder:
            self._write_tables(self.csv_folder, findings.tables())
        if self.json_file:
            write_whole(self.json_file, as_json(findings.tables()))
        if self.report:
            from bayes_ordinal.reporting.report import write_report

            self._say("Drawing the report")
            write_report(findings, self.report, self.title, self.ids)
        _show(findings)
        for path in filter(None, (self.csv_folder, self.json_file, self.report)):
            self._say(f"Wrote {path}")


def _with_new_notes(table: Table, said: set[str]) -> Table:
    """Without the notes that an earlier table has given. Remarks on its own numbers stay with it."""
    repeated = said.difference(table.attrs["remarks"])
    shown = Table(table).captioned(table.attrs["caption"], [n for n in table.attrs["notes"] if n not in repeated])
    said.update(table.attrs["notes"])
    return shown


def _show(findings: "Findings") -> None:
    section("SUMMARY", findings.summary)
    said = {*findings.summary.attrs["caption"], *findings.summary.attrs["notes"]}
    section(
        "EFFECTS", *(_with_new_notes(table, said) for effect in findings.effects for table in effect.tables.values())
    )
    section("CHECKS", findings.checks)
    paragraphs = [" ".join([*headline.sentences, *headline.notes]) for headline in findings.headlines()]
    section("IN PLAIN WORDS", *findings.omitted, *paragraphs, *findings.adjustments)
