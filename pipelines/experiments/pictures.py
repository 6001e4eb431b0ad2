"""Average-rank diagrams and learning curves, as SVG."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from isoup.pipelines.experiments.significance import Friedman, cliques
from isoup.pipelines.experiments.tables import BASELINE

INK, ACCENT = "#222222", "#c0392b"
DASHES = ("-", "--", "-.")
LETTER = 0.085  # inches, a generous width
PHONE = 3.6  # inches


@contextmanager
def style() -> Iterator[None]:
    """Names are never read as formulas, and stay text, so the viewer's fonts draw any script."""
    settings = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "isoup", "font.size": 10}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@style()
def rank_diagram(learners: list[str], test: Friedman, narrow: bool = False) -> bytes:
    """The best are on the left. A bar joins learners that the Nemenyi test cannot tell apart."""
    count, bars = len(learners), cliques(test.ranks, test.critical_difference)
    names = [f"{name} ({rank:.2f})" for name, rank in zip(learners, test.ranks, strict=True)]
    names = [textwrap.fill(name, 15) for name in names] if narrow else names
    pitch = 1 + 0.8 * max(name.count("\n") for name in names)
    left, first_name = math.ceil(count / 2), 0.5 * len(bars) + pitch
    right = max(count, 1 + test.critical_difference)
    top, bottom = -2.6, first_name + (left - 0.4) * pitch
    figure = Figure(figsize=(PHONE / 2.5 if narrow else 4.5 + count / 10, 0.22 * (bottom - top)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(1, right), ylim=(bottom, top))
    axes.set_axis_off()

    def line(x: list[float], y: list[float], colour: str = INK, width: float = 0.8) -> None:
        axes.plot(x, y, color=colour, linewidth=width, clip_on=False, solid_capstyle="round")

    line([1, count], [0, 0])
    for rank in range(1, count + 1):
        line([rank, rank], [0, -0.25])
        if not narrow or (rank - 1) % math.ceil(count / 6) == 0:
            axes.text(rank, -0.4, str(rank), ha="center", va="bottom")
    line([1, 1 + test.critical_difference], [-1.7, -1.7], ACCENT, 2)
    axes.text(1, -1.9, f"critical difference {test.critical_difference:.2f}", color=ACCENT, va="bottom")
    margin = (right - 1) / 40
    for place, at in enumerate(np.argsort(test.ranks, kind="stable")):
        rank, is_left = test.ranks[at], place < left
        y = first_name + pitch * (place if is_left else count - 1 - place)
        x = 1 - margin if is_left else count + margin
        line([rank, rank, x], [0, y, y])
        side, gap = ("right", -margin) if is_left else ("left", margin)
        axes.text(x + gap / 2, y, names[at], ha=side, va="center")
    for level, (best, worst) in enumerate(bars, 1):
        line([best - margin / 4, worst + margin / 4], [level / 2] * 2, ACCENT, 3)
    return svg(figure)


@style()
def learning_curves(curves: pd.DataFrame, measure: str, x_label: str, narrow: bool = False) -> bytes:
    """A panel for each dataset."""
    datasets, learners = (
        curves["dataset"].unique(),
        [name for name in curves["learner"].unique() if name != BASELINE],
    )
    looks: dict[str, dict[str, Any]] = {
        name: {"color": f"C{at % 10}", "linestyle": DASHES[at // 10 % len(DASHES)]}
        for at, name in enumerate(learners)
    } | {BASELINE: {"color": INK, "linestyle": ":"}}
    columns = 1 if narrow else 2 if len(datasets) == 4 else min(len(datasets), 3)
    rows = math.ceil(len(datasets) / columns)
    size = (PHONE, 2.4 * rows) if narrow else (10 if columns > 1 else 7, 3 * rows)
    figure = Figure(figsize=size, layout="constrained")
    for at, dataset in enumerate(datasets):
        axes = figure.add_subplot(
            rows, columns, at + 1, xlabel=x_label, ylabel="" if at % columns else measure
        )
        axes.set_title(textwrap.fill(dataset, 30) if narrow else dataset)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for learner, points in curves[curves["dataset"] == dataset].groupby("learner"):
            marker = "." if len(points) < 10 else ""
            axes.plot(
                points["rows"], points[measure].astype(float), marker=marker, linewidth=1.3, **looks[learner]
            )
    across = max(int(figure.get_figwidth() / (0.8 + LETTER * max(map(len, looks)))), 1)
    handles = [Line2D([], [], **look) for look in looks.values()]
    names = [textwrap.fill(name, 36) if narrow else name for name in looks]
    figure.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=across, frameon=False)
    return svg(figure)


def svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
    return file.getvalue()
