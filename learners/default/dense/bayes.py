"""Naive Bayes over the sparse columns: how much likelier than usual each label is, given a row's words."""

from typing import NamedTuple

from isoup.learners.compiling import subroutine
from isoup.learners.trees.lanes import BLOCK, Lanes, add, fill, load, rough_log
from isoup.learners.trees.tables import Array, Record, plain, table

SMOOTHING = 0.3
COLUMN_MEMORY, TOTAL_MEMORY = 1e3, 1e5  # the mass beyond which older rows fade

TABLES = {
    "column_shares": table("columns", "blocks", share=BLOCK),
    "column_mass": plain("f4", "columns"),
    "label_shares": table("blocks", share=BLOCK),
    "total_mass": plain("f4", "one"),
}


class Counts(NamedTuple):
    """A share is the part of a mass that came with the label."""

    column_shares: Array
    column_mass: Array
    label_shares: Array
    total_mass: Array


@subroutine
def evidence(counts: Counts, entries: Array, block: int) -> Lanes:
    result, usual = fill(0.0), load(counts.label_shares[block].share)
    for entry in entries:
        if entry.mass > 0:
            mass, share = (
                counts.column_mass[entry.column],
                load(counts.column_shares[entry.column, block].share),
            )
            result += (rough_log(share * mass + SMOOTHING) - rough_log(usual * mass + SMOOTHING)) * entry.mass
    return result


@subroutine
def count(counts: Counts, entries: Array, truth: Array, weight: float) -> None:
    """`truth` has a `value` for each block, with no NaN."""
    added = 0.0
    for entry in entries:
        if entry.mass > 0:
            mass = entry.mass * weight
            _add(
                counts.column_shares[entry.column],
                counts.column_mass,
                entry.column,
                truth,
                mass,
                COLUMN_MEMORY,
            )
            added += mass
    if added > 0:
        _add(counts.label_shares, counts.total_mass, 0, truth, added, TOTAL_MEMORY)


@subroutine
def _add(shares: Record, masses: Array, index: int, truth: Array, mass: float, memory: float) -> None:
    rate = mass / (masses[index] + mass + 1e-30)
    masses[index] = min(masses[index] + mass, memory)
    for block in range(len(truth)):
        add(shares[block].share, (load(truth[block].value) + 1e-20 - load(shares[block].share)) * rate)
