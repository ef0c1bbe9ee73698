"""What every command prints: users' text as text, and bad input as one message."""

import atexit
import gc
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bayes_ordinal.errors import FitWarning, InputError

WIDTH = 110
# A label could otherwise move the cursor, recolour the screen or reverse a row of numbers.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _harmless(text: str) -> str:
    shown = _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def section(heading: str, *blocks: object) -> None:
    """A heading over tables and paragraphs. Nothing is printed without them."""
    if blocks:
        click.secho(f"\n{_harmless(heading)}", bold=True)
        texts = [textwrap.fill(block, WIDTH) if isinstance(block, str) else repr(block) for block in blocks]
        click.echo(_harmless("\n\n".join(texts)))


def status(text: str) -> None:
    click.echo(_harmless(text), err=True)


def _with_flags(message: str, command: click.Command | None) -> str:
    """The library's messages name Python's arguments; add the options that stand for them."""
    flags = {
        option.name: option.opts[0] for option in getattr(command, "params", []) if isinstance(option, click.Option)
    }
    named = [name for name in dict.fromkeys(re.findall(r"\b(\w+)=", message)) if name in flags]
    hint = " and ".join(f"{name}= is {flags[name]}" for name in named)
    return f"{message} (Here, {hint}, or a key of the analysis file.)" if named else message


@contextmanager
def _rare_collections() -> Iterator[None]:
    """The libraries' objects last as long as the process. Searching them for garbage costs a second, half at exit."""
    atexit.register(gc.freeze)
    usual = gc.get_threshold()
    gc.set_threshold(20_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class Commands(click.Group):
    """Ends a command that meets bad input with one message and the status 1."""

    def invoke(self, context: click.Context) -> Any:
        try:
            # A result's warnings are printed with it.
            with warnings.catch_warnings(action="ignore", category=FitWarning), _rare_collections():
                return super().invoke(context)
        except InputError as error:
            message = _with_flags(str(error), self.commands.get(context.invoked_subcommand or ""))
            raise click.ClickException(_harmless(message)) from None
        except MemoryError:
            raise click.ClickException("The memory ran out. Ask for fewer draws, or use a larger machine.") from None
