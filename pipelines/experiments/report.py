"""Writes a comparison: CSV files, pictures, and the same sections as Markdown and as one HTML page."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from isoup.pipelines.experiments import formats, pictures
from isoup.pipelines.experiments.protocol import InOrder, Protocol
from isoup.pipelines.experiments.significance import LEVEL
from isoup.pipelines.experiments.tables import BASELINE, COSTS, Tables, lower_is_better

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
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
nav a { margin-right: 0.8rem; display: inline-block }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: 0.15rem 0.7rem; border-bottom: 1px solid #e4e4e4 }
strong { background: #fdf0c8 }
img { display: block; max-width: 100%; margin: 1.5rem 0 }
summary { cursor: pointer; color: #555 }
.left { text-align: left } .right { text-align: right } .wide { overflow-x: auto }
</style>
<h1>Comparison of learners</h1>
"""


class Picture(NamedTuple):
    path: str
    caption: str
    svg: bytes


class Section(NamedTuple):
    title: str
    text: str
    table: pd.DataFrame | None = None
    strong: pd.DataFrame | None = None
    picture: Picture | None = None
    pairs: pd.DataFrame | None = None  # Wilcoxon tests


def write(folder: Path, tables: Tables, protocol: Protocol, headline: str, notes: list[str]) -> None:
    pairs = tables.wilcoxon_table(tables.measures)
    parts = list(sections(tables, protocol, headline, pairs))
    sheets = {"results": tables.results, "labels": tables.labels, "curves": tables.curves}
    sheets |= {"friedman": tables.friedman_table(), "wilcoxon": pairs}
    sheets |= {f"tables/{measure}": table_of(tables, measure) for measure in tables.measures}
    files = {f"{name}.csv": formats.csv(table).encode() for name, table in sheets.items()}
    files |= {part.picture.path: part.picture.svg for part in parts if part.picture}
    files |= {"report.md": markdown(notes, parts).encode(), "report.html": html(notes, parts).encode()}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def table_of(tables: Tables, measure: str) -> pd.DataFrame:
    return tables.shown(measure).reset_index(allow_duplicates=True)


def sections(tables: Tables, protocol: Protocol, headline: str, pairs: pd.DataFrame) -> Iterator[Section]:
    beside = [name for name in (headline, "reduction_rate", *COSTS) if name in tables.measures]
    means = pd.DataFrame({name: tables.tables[name].mean(axis=1, skipna=False) for name in beside})
    text = f"Means over the datasets. Seconds are CPU time. The {BASELINE} baseline ignores the features."
    yield Section("Overview", text, means.reindex(tables.tables[beside[0]].index).reset_index())
    if headline in tables.curves:
        if isinstance(protocol, InOrder):
            x_label, text = "rows seen", "Each point covers the rows since the one before."
        else:
            x_label, text = "training rows", "The first split, trained on more and more of its rows."
        curves = pictures.learning_curves(tables.curves, headline, x_label)
        yield Section(
            "Learning curves", text, picture=Picture("pictures/curves.svg", "Learning curves", curves)
        )
    for measure in sorted(tables.measures, key=lambda name: name not in beside):
        yield measure_section(tables, measure, pairs[pairs["measure"] == measure].drop(columns="measure"))


def measure_section(tables: Tables, measure: str, pairs: pd.DataFrame) -> Section:
    values, table = tables.tables[measure], table_of(tables, measure)
    best = values == (values.min() if lower_is_better(measure) else values.max())
    best.insert(0, "learner", False, allow_duplicates=True)
    text = f"{'Lower' if lower_is_better(measure) else 'Higher'} is better."
    if not (test := tables.friedman.get(measure)):
        return Section(measure, f"{text} Tests need two learners and two datasets.", table, best)
    verdict = "the learners differ" if test.p_value < LEVEL else "no difference is shown"
    contest = tables.contests[measure]
    text += (
        f" Corrected Friedman test over {len(contest)} datasets: F = {test.f_statistic:.2f},"
        f" p = {test.p_value:.3g}, so {verdict} at the {LEVEL:.0%} level."
        " A bar joins learners that the Nemenyi test cannot tell apart."
    )
    diagram = pictures.rank_diagram(list(contest.columns), test)
    return Section(
        measure, text, table, best, Picture(f"pictures/{measure}.svg", "Average ranks", diagram), pairs
    )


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


def html(notes: list[str], parts: list[Section]) -> str:
    links = " ".join(f'<a href="#part{at}">{part.title}</a>' for at, part in enumerate(parts))
    blocks = [PAGE, *(f"<p>{escape(note)}</p>" for note in notes), f"<nav>{links}</nav>"]
    for at, part in enumerate(parts):
        blocks.append(f'<h2 id="part{at}">{part.title}</h2>\n<p>{part.text}</p>')
        if part.table is not None:
            blocks.append(formats.html(part.table, part.strong))
        if part.picture:
            data = b64encode(part.picture.svg).decode()
            blocks.append(f'<img alt="{part.picture.caption}" src="data:image/svg+xml;base64,{data}">')
        if part.pairs is not None:
            significant = part.pairs.map(lambda _: False).assign(p_value=part.pairs["p_value"] < LEVEL)
            table = formats.html(part.pairs, significant)
            blocks.append(f"<details><summary>Wilcoxon signed-rank tests</summary>{table}</details>")
    return "\n".join(blocks) + "\n</html>\n"
