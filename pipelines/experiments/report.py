"""Writes a comparison: CSV files, pictures, and the same sections as Markdown and as one HTML page."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from isoup.pipelines.experiments import formats, pictures
from isoup.pipelines.experiments.protocol import InOrder, Protocol
from isoup.pipelines.experiments.significance import FEWEST_PAIRS, LEVEL, datasets_needed
from isoup.pipelines.experiments.tables import BASELINE, COSTS, Tables, lower_is_better
from isoup.pipelines.figures import significant

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Comparison of learners</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 70rem; margin: 2rem auto }
html { padding: 0 1rem }
h1 { font-size: 1.1rem; color: #555 }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
p { overflow-wrap: anywhere }
.verdict { font-size: 1.25rem; font-weight: 600 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: 0.15rem 0.7rem; border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child {
  position: sticky; left: 0; background: #fff; padding-left: 0; white-space: normal;
  overflow-wrap: anywhere; min-width: 8.5rem }
strong { background: #fdf0c8 }
img { display: block; max-width: 100%; margin: 1.5rem 0 }
summary { cursor: pointer; color: #555; padding: 0.4rem 0 }
.left { text-align: left } .right { text-align: right } .wide { overflow-x: auto }
</style>
<h1>Comparison of learners</h1>
"""


class Picture(NamedTuple):
    path: str
    caption: str
    draw: Callable[..., bytes]  # takes `narrow`, for a phone


class Section(NamedTuple):
    title: str
    text: str
    table: pd.DataFrame | None = None
    strong: pd.DataFrame | None = None
    picture: Picture | None = None
    pairs: pd.DataFrame | None = None  # Wilcoxon tests
    folded: bool = False


def write(folder: Path, tables: Tables, protocol: Protocol, headline: str, notes: list[str]) -> None:
    """The first of the `notes` is the verdict."""
    pairs = tables.wilcoxon_table(tables.measures)
    parts = list(sections(tables, protocol, headline, pairs))
    sheets = {"results": tables.results, "labels": tables.labels, "curves": tables.curves}
    sheets |= {"friedman": tables.friedman_table(), "wilcoxon": pairs}
    sheets |= {f"tables/{measure}": table_of(tables, measure) for measure in tables.measures}
    files = {f"{name}.csv": formats.csv(table).encode() for name, table in sheets.items()}
    drawn = {part.picture.path: part.picture.draw() for part in parts if part.picture}
    files |= {"report.md": markdown(notes, parts).encode(), "report.html": html(notes, parts, drawn).encode()}
    for stale in folder.glob("pictures/*.svg"):
        if stale.stem in tables.measures:
            stale.unlink()
    for name, content in (files | drawn).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def table_of(tables: Tables, measure: str) -> pd.DataFrame:
    return tables.shown(measure).reset_index(allow_duplicates=True)


def sections(tables: Tables, protocol: Protocol, headline: str, pairs: pd.DataFrame) -> Iterator[Section]:
    if headline in tables.measures:
        yield measure_section(tables, headline, pairs)
    beside = [name for name in (headline, "reduction_rate", *COSTS) if name in tables.measures]
    means = pd.DataFrame({name: tables.tables[name].mean(axis=1, skipna=False) for name in beside})
    text = f"Means over the datasets. Seconds are CPU time. The {BASELINE} baseline ignores the features."
    yield Section("Overview", text, means.reindex(tables.tables[beside[0]].index).reset_index())
    if headline in tables.curves:
        if isinstance(protocol, InOrder):
            x_label, text = "rows seen", "Each point covers the rows since the one before."
        else:
            x_label, text = "training rows", "The first split, trained on more and more of its rows."
        curves = partial(pictures.learning_curves, tables.curves, headline, x_label)
        yield Section(
            "Learning curves", text, picture=Picture("pictures/curves.svg", "Learning curves", curves)
        )
    for measure in tables.measures:
        if measure != headline:
            yield measure_section(tables, measure, pairs)._replace(folded=True)


def measure_section(tables: Tables, measure: str, pairs: pd.DataFrame) -> Section:
    values, table = tables.tables[measure], table_of(tables, measure)
    best = values == (values.min() if lower_is_better(measure) else values.max())
    best.insert(0, "learner", False, allow_duplicates=True)
    text = f"{'Lower' if lower_is_better(measure) else 'Higher'} is better."
    if not (test := tables.friedman.get(measure)):
        return Section(
            measure, f"{text} Tests over datasets need two learners and two datasets.", table, best
        )
    datasets, learners = tables.contests[measure].shape
    if datasets < (needed := datasets_needed(learners)):
        text += f" {datasets} datasets are too few to tell {learners} learners apart; a test takes {needed}."
        return Section(measure, text, table, best)
    text += (
        f" Friedman test over {datasets} datasets, by permutation: p = {significant(test.p_value)},"
        f" so {'the learners differ' if test.p_value < LEVEL else 'no difference is shown'}"
        f" at the {LEVEL:.0%} level."
    )
    section = Section(measure, text, table, best)
    if isfinite(test.critical_difference):
        diagram = partial(pictures.rank_diagram, list(tables.contests[measure].columns), test)
        text += (
            " A bar joins learners that Nemenyi's test, which is stricter than a pair's, cannot tell apart."
        )
        section = section._replace(picture=Picture(f"pictures/{measure}.svg", "Average ranks", diagram))
    if datasets < FEWEST_PAIRS:
        return section._replace(text=f"{text} Wilcoxon's test of a pair takes {FEWEST_PAIRS} datasets.")
    return section._replace(text=text, pairs=pairs[pairs["measure"] == measure].drop(columns="measure"))


def markdown(notes: list[str], parts: list[Section]) -> str:
    blocks = ["# Comparison of learners", *map(formats.markdown_text, notes)]
    for part in parts:
        blocks += [f"## {part.title}", part.text]
        if part.table is not None:
            blocks.append(formats.markdown(part.table))
        if part.picture:
            blocks.append(f"![{part.picture.caption}]({part.picture.path})")
        if part.pairs is not None:
            blocks += ["Wilcoxon signed-rank tests:", formats.markdown(part.pairs)]
    return "\n\n".join(blocks) + "\n"


def html(notes: list[str], parts: list[Section], drawn: dict[str, bytes]) -> str:
    verdict, *others = map(escape, notes)
    blocks = [PAGE, f'<p class="verdict">{verdict}</p>', *(f"<p>{note}</p>" for note in others)]
    blocks += [f"<h2>{part.title}</h2>\n{body(part, drawn)}" for part in parts if not part.folded]
    blocks += ["<h2>Other measures</h2>"]
    blocks += [folded(part.title, body(part, drawn)) for part in parts if part.folded]
    return "\n".join(blocks) + "\n</html>\n"


def body(part: Section, drawn: dict[str, bytes]) -> str:
    blocks = [f"<p>{part.text}</p>"]
    if part.table is not None:
        blocks.append(formats.html(part.table, part.strong))
    if picture := part.picture:
        wide, narrow = (
            f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
            for svg in (drawn[picture.path], picture.draw(narrow=True))
        )
        source = f'<source media="(max-width: 700px)" srcset="{narrow}">'
        blocks.append(f'<picture>{source}<img alt="{picture.caption}" src="{wide}"></picture>')
    if part.pairs is not None:
        differ = part.pairs.map(lambda _: False).assign(p_value=part.pairs["p_value"] < LEVEL)
        blocks.append(folded("Wilcoxon signed-rank tests", formats.html(part.pairs, differ)))
    return "\n".join(blocks)


def folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n{content}</details>"
