"""What every picture shares: colours, the figure, and labels that show a user's text as it was typed."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb

from bayes_ordinal.errors import InputError

INK = "#222222"
GREY = "#999999"
MOST_PANELS = 60

# Okabe and Ito's colours, without the yellow that vanishes on white.
_ARM_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_ARM_MARKERS = "osD^vPX"


class Figure(matplotlib.figure.Figure):
    """A figure that pyplot does not hold, so it shows once in a notebook and is freed like any other object."""

    def _repr_png_(self) -> bytes:
        # IPython learns to show Matplotlib's own figures only once pyplot has drawn something.
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def category_colours(count: int) -> list[str]:
    """Colours from light to dark for the lowest to the highest category: the order survives any colour blindness."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0.95, 0.05, count))]


def arm_colours(count: int) -> list[str]:
    """Colour-blind-safe colours for arms or engines. Past seven, only steps of lightness can be told apart."""
    return list(_ARM_COLOURS[:count]) if count <= len(_ARM_COLOURS) else category_colours(count)


def arm_markers(count: int) -> list[str]:
    """Markers that tell arms apart in black and white."""
    return [_ARM_MARKERS[arm % len(_ARM_MARKERS)] for arm in range(count)]


def ink_on(colour: str) -> str:
    """A text colour that can be read on this fill."""
    return INK if np.dot(to_rgb(colour), (0.299, 0.587, 0.114)) > 0.5 else "white"


def text(value: object, width: int = 24) -> str:
    """A label, wrapped at `width` characters, with its dollar signs kept from starting a formula."""
    lines = (textwrap.fill(line, width) for line in str(value).splitlines())
    return "\n".join(lines).replace("$", r"\$")


def panels(
    count: int = 1,
    *,
    columns: int = 4,
    size: tuple[float, float] = (3.0, 2.6),
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes of `size` inches each, in rows of at most `columns`, with room for a title."""
    if count > MOST_PANELS:
        raise InputError(f"This picture would have {count:,} panels, and the limit is {MOST_PANELS}. Ask for fewer.")
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(max(columns * size[0] + 0.8, 6.4), rows * size[1] + 1.0), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).flat)
    for spare in grid[count:]:
        spare.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    for axes in grid[count - columns : count]:
        axes.tick_params(labelbottom=True)  # the lowest of its column, even above a gap
    return figure, grid[:count]


def title(figure: Figure, *lines: str) -> None:
    """Head the figure with these lines, wrapped to its width. The figure grows to hold them."""
    heading = text("\n".join(lines), int(figure.get_figwidth() * 12))
    figure.suptitle(heading, x=0.01, ha="left", fontsize=10.5)
    figure.set_figheight(figure.get_figheight() + 0.18 * heading.count("\n"))


def panel_title(axes: Axes, value: object, width: int = 24, size: float = 10) -> None:
    # Without y, Matplotlib measures the tick labels again at each pass of the layout.
    axes.set_title(text(value, width), fontsize=size, y=1)


def legend(figure: Figure, handles: Sequence[Artist], labels: Iterable[object], heading: object = "") -> None:
    """A legend to the right of the panels, which grows the figure. Given outright, a label may start with "_"."""
    names = [text(label) for label in labels]
    box = figure.legend(
        handles,
        names,
        title=text(heading),
        loc="outside right center",
        ncols=math.ceil(len(names) / 15),
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        alignment="left",
    )
    width, height = np.array(box.get_window_extent().size) / figure.dpi
    figure.set_size_inches(figure.get_figwidth() + width, max(figure.get_figheight(), height + 1.6))


def label_ticks(axes: Axes, labels: Sequence[object]) -> None:
    """Write the labels under x = 0, 1, 2 and so on, turned if they would not fit side by side."""
    figure, place = axes.get_figure(root=True), axes.get_subplotspec()
    assert figure is not None and place is not None
    room = max(int(11 * (figure.get_figwidth() - 0.8) / place.get_gridspec().ncols / len(labels)), 2)
    words = [str(label) for label in labels]
    if all(len(word) <= room for label in words for word in label.split()) and max(map(len, words)) <= 3 * room:
        axes.set_xticks(range(len(words)), [text(label, room) for label in words])
        return
    longest = max(map(len, words))
    # Slanted, a long label would reach under the next panel.
    turn: dict[str, Any] = {"rotation": 45} if longest <= 14 else {"rotation": 90, "va": "center"}
    width = 20 if room >= 5 else 48
    axes.set_xticks(
        range(len(words)), [text(word, width) for word in words], ha="right", rotation_mode="anchor", **turn
    )
    if not place.is_last_row() and len(axes.get_shared_x_axes().get_siblings(axes)) > 1:
        axes.tick_params(labelbottom=False)
    elif place.is_first_col():  # once a row, the figure grows to hold them
        figure.set_figheight(figure.get_figheight() + 0.06 * min(longest, width))
