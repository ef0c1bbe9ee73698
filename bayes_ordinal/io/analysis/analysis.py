"""Analysis files: a short TOML file that names the data, the model and the questions."""

import io
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from bs4.dammit import UnicodeDammit

import bayes_ordinal
from bayes_ordinal import datasets, limits
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.io.analysis.keys import ENGINES, MODEL, check_keys
from bayes_ordinal.io.analysis.spelling import names_in_formulas, respelt
from bayes_ordinal.io.tables.read import read_numbered
from bayes_ordinal.io.tables.reshape import to_long
from bayes_ordinal.public_model import Model
from bayes_ordinal.results.result import Result

MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Analysis:
    """`settings` has the keys of an analysis file. A path to data is relative to `folder`."""

    settings: Mapping[str, Any]
    folder: Path = Path()

    def overridden(self, given: Mapping[str, Any]) -> "Analysis":
        """With other values. A table, such as the priors, keeps the entries that are not given."""
        tables = {key: self.settings.get(key, {}) | value for key, value in given.items() if isinstance(value, dict)}
        return replace(self, settings={**self.settings, **given, **tables})

    def chosen(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: self.settings[key] for key in keys if key in self.settings}

    @property
    def engine(self) -> str:
        if (name := self.settings.get("engine", "nuts").lower()) not in ENGINES:
            raise unknown("engine", name, ENGINES)
        return name

    @property
    def contrasts(self) -> list[dict[str, Any]] | None:
        asked = self.settings.get("contrasts")
        return [asked] if isinstance(asked, dict) else asked

    def located(self, name: str) -> Path:
        """A path written on Windows works anywhere."""
        if not name.isprintable() and not os.path.isfile(self.folder / name):
            raise InputError(f"There is no file {name!r}. In double quotes a backslash is an escape: write / instead.")
        return self.folder / os.path.expanduser(name.replace("\\", "/"))

    @property
    def files(self) -> list[Path]:
        """The files that it may read."""
        names = (self.settings.get("data"), self.settings.get("power", {}).get("fit"))
        return [self.located(name) for name in names if name]

    def data(self) -> pd.DataFrame:
        """Indexed by the file's own row numbers, which messages then give."""
        if "data" not in self.settings:
            raise InputError('The analysis names no data. Add a line such as data = "trial.csv" at its top.')
        name, reading = self.settings["data"], self.settings.get("read", {})
        file = None if name.isalpha() else self.located(name)
        if file is None and reading:
            raise InputError(f"{next(iter(reading))}= applies to a file, but the data are bundled. Leave it out.")
        try:
            table = datasets.load(name) if file is None else read_numbered(file, **reading)
        except InputError as error:
            raise error if file else InputError(f"{error} Or name a file, with its ending.") from None
        wide, formulas = self.settings.get("wide"), self.chosen(["formula", "nominal", "scale"]).values()
        wanted = [*names_in_formulas(formulas), *self.chosen(["subject", "time", "weights", "group_weights"]).values()]
        if wide is None:
            return respelt(table, wanted)
        long = to_long(respelt(table, list(wide["columns"])), **wide)
        return respelt(long, wanted).set_axis(table.index.repeat(len(wide["columns"])))

    def model(self) -> Model:
        return Model(self.settings["formula"], self.data(), **self.chosen(MODEL))

    def fit(self, model: Model, progress: bool) -> Result:
        """The model's result by the chosen engine."""
        options = self.chosen(ENGINES[self.engine])
        if self.engine == "nuts":
            return model.fit(progress=progress, **options)
        # By its public name, an engine loads only when it is used.
        return getattr(bayes_ordinal, self.engine)(model, **options)


def read_analysis(path: Path) -> Analysis:
    """Nothing in the file is run: a formula may use only arithmetic and a closed list of functions."""
    try:
        if not path.is_file():
            raise InputError("There is no such file.")
        limits.at_most(path.stat().st_size, MOST_BYTES, "bytes in it", "Keep the data in a file of their own.")
        decoded = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "windows-1252"])
        settings = tomllib.loads(io.StringIO(decoded.unicode_markup, newline=None).read())
        check_keys(settings)
    except tomllib.TOMLDecodeError as error:
        advice = 'Write each key once, as key = "text", with plain spaces, straight quotes, and / in a path.'
        raise InputError(f"Cannot read {str(path)!r}. It is not valid TOML: {error}. {advice}") from None
    except RecursionError:
        raise InputError(f"Cannot read {str(path)!r}. Its brackets are nested too deeply.") from None
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read {str(path)!r}. {getattr(error, 'strerror', error)}") from None
    return Analysis(settings, path.parent)
