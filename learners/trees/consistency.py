"""What the kernels take for granted about a forest, beyond the ranges that its tables declare."""

import numpy as np

from isoup.learners.storage.checks import require
from isoup.learners.trees.bins import MISSING
from isoup.learners.trees.lanes import LANES
from isoup.learners.trees.tables import Array, Tables


def check_forest(tables: Tables, max_cuts: int) -> None:
    """Raises ValueError unless the tables hold what learning could have left there."""
    sizes = tables.sizes
    require(min(sizes["nodes"], sizes["pairs"], sizes["bins"]) > 0, "a table lacks its row 0")
    require(-(-int(tables["labels"][0]) // LANES) == sizes["blocks"], "the labels do not fit the tables")
    require(sizes["columns"] or sizes["pairs"] == 1, "a leaf knows a column that the model lacks")
    listed, dense = int(tables["census"]["dense"][0]), np.flatnonzero(tables["moments"]["dense"])
    require(
        listed == len(dense) and np.array_equal(np.sort(tables["dense"][:listed]), dense),
        "the list of dense columns is wrong",
    )
    _check_trees(tables["nodes"], tables["trees"]["root"], sizes["columns"])
    _check_runs(tables, max_cuts)


def _check_trees(nodes: Array, roots: Array, columns: int) -> None:
    """Every node but row 0 hangs in one place, one level under its parent; so there is no cycle."""
    branches = np.flatnonzero(nodes["left"])
    hung = np.concatenate([roots, nodes["left"][branches], nodes["right"][branches]])
    parents = np.concatenate([np.zeros(len(roots), int), branches, branches])
    depths = np.where(parents, nodes["depth"][parents].astype(int) + 1, 0)
    require(
        np.array_equal(np.sort(hung), np.arange(1, len(nodes)))
        and np.array_equal(np.flatnonzero(nodes["right"]), branches)
        and np.array_equal(nodes["parent"][hung], parents)
        and np.array_equal(nodes["depth"][hung], depths)
        and not nodes["left"][0],
        "the nodes do not form trees",
    )
    require(nodes["column"][branches] < columns, "a branch tests a column that the model lacks")


def _check_runs(tables: Tables, max_cuts: int) -> None:
    """The runs, in use or free, cover the bins once. Each has its cuts in order, and room for all to come."""
    bins, fault = tables["bins"], "the bins do not form runs"
    owners = np.flatnonzero(tables["pairs"]["first_bin"])
    firsts = tables["pairs"]["first_bin"][owners].astype(int)
    lengths = bins["length"][firsts].astype(int)
    require((lengths > 0) & (lengths <= max_cuts + 2) & (owners > 0), fault)

    free, free_sizes = _free_runs(tables["free_runs"]["first"][0], bins["length"])
    starts = np.append(firsts, free)
    order = np.argsort(starts)
    sizes = np.append(np.ceil(np.log2(np.maximum(lengths, 2))).astype(int), free_sizes)
    capacities = np.minimum(1 << sizes, max_cuts + 2)[order]
    require(np.array_equal(np.append(starts[order], len(bins)), np.cumsum(np.append(1, capacities))), fault)
    holders = np.repeat(np.append(owners, np.zeros_like(free))[order], capacities)
    require(np.array_equal(bins["pair"], np.append(0, holders)), fault)

    run = np.repeat(np.arange(len(firsts)), lengths)
    cuts = bins["cut"][np.arange(len(run)) + (firsts - np.cumsum(lengths) + lengths)[run]]
    require((cuts[:-1] <= cuts[1:]) | (run[:-1] != run[1:]), "the cuts of a run are out of order")
    kinds = cuts == MISSING, (cuts > MISSING) & (cuts <= 0), cuts > 0  # a full run still adds one of each
    to_come = sum(np.bincount(run[kind], minlength=len(firsts)) == 0 for kind in kinds)
    require(lengths + to_come <= max_cuts + 2, fault)


def _free_runs(heads: Array, links: Array) -> tuple[Array, Array]:
    """The first bin and the size class of each."""
    found: dict[int, int] = {}
    for size, first in enumerate(heads.tolist()):
        while first:
            if first in found or first >= len(links):
                raise ValueError("the list of free bins is broken")
            found[first], first = size, int(links[first])
    return np.array([*found], int), np.array([*found.values()], int)
