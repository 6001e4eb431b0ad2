"""The learners' states as format 2 kept them, made into named arrays at each learner's version 1.

The layouts here are frozen: they say what was written, whatever the learners keep in memory today.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import nest
from isoup.learners.contract import State
from isoup.learners.storage.checks import by_field, check_type

BLOCK = "(16,)f4"
WEIGHT = {"mean": BLOCK, "certainty": BLOCK}
BIAS = {"logit": BLOCK, "damping": BLOCK} | WEIGHT

# A tree learner kept each table as bytes, with one more axis. Its records were aligned as C aligns them.
RECORDS: dict[str, str | dict[str, str]] = {
    "trees": {"random": "u8", "copies": "f8", **dict.fromkeys(["root", "leaf", "ripe", "stale"], "u4")},
    "nodes": {
        "cut": "f8",
        **dict.fromkeys(["column", "left", "right", "parent"], "u4"),
        "examples": "f8",
        **dict.fromkeys(["drift.count", "drift.mean", "drift.variance", "drift.excess"], "f4"),
        "observed": "f8",
        "next_attempt": "f8",
        "age": "i8",
        "depth": "i4",
    },
    "means": dict.fromkeys(["mean", "count", "sum"], BLOCK),
    "pairs": {"cut": "f8", "count": "f8", "column": "u4", "first_bin": "u4", "leaf": "u4", "uses": "f4"},
    "pair_sums": {"sum": BLOCK},
    "bins": {"cut": "f8", "count": "f8", "length": "u4", "pair": "u4"},
    "sums": {"sum": BLOCK},
    "free_runs": {"first": "(11,)u4"},
    "targets": dict.fromkeys(["origin", "mean", "spread", "count"], BLOCK),
    "moments": {"seen": "f8", "mean": "f8", "squares": "f8", "born": "i8", "dense": "?"},
    "dense": "u4",
    "census": {"rows": "i8", "dense": "i8"},
    "labels": "i8",
    # The default learner's.
    **dict.fromkeys(["bold", "cautious", "local"], WEIGHT),
    **dict.fromkeys(["bold_bias", "cautious_bias", "local_bias"], BIAS),
    "rates": {"fast": BLOCK, "slow": BLOCK},
    "stream": {"length": "f8", "foreseen": "f8", "variance": "f8", "settled": "?"},
    "sketches": "i1",
    "remembered": {"target": BLOCK, "error": BLOCK},
    "tickets": "i2",
    "cursor": {"slot": "i8", "filled": "i8", "tickets": "i8"},
    **dict.fromkeys(["column_shares", "label_shares"], {"share": BLOCK}),  # noqa: RUF024
    **dict.fromkeys(["column_mass", "total_mass"], "f4"),
    "trust": {
        "gradient": BLOCK,
        **dict.fromkeys(["start", "shift", "ridge", "step"], "f8"),
        "padding": "4f8",
    },
    "pending": {"curvature": BLOCK},
    "curvature": "f8",
    # The model trees'.
    "slopes": {"weight": BLOCK},
    "intercepts": {"weight": BLOCK, "lead": BLOCK},
    # Those of the trees with pruned sets.
    "labelsets": {"labels": "(16,)i1"},
    "priors": {"count": BLOCK, "mass": BLOCK},
    "tallies": {"sum": BLOCK, "squares": BLOCK},
    "pair_mass": "f4",
    "intake": dict.fromkeys(["batch", "misfits", "usual_misfits"], "i8"),
    "choosing": {"leaf": "i4"},
    "detectors": {
        **dict.fromkeys(["count", "mean", "square_sum", "clock"], "f8"),
        "filled": "(24,)i8",
        **dict.fromkeys(["sums", "squares"], "(24,6)f8"),
    },
    "buffer.cells": {"column": "i4", "scaled": "f4", "mass": "f4"},
    "buffer.rows": {"start": "i8", "entries": "i4", "labels": "i4"},
    "buffer.visits": {"batch": "i8", "weight": "f8"},
    "buffer.used": "i8",
}
TREES = ("isoup", "isoup-rt", "isoup-mt", "bag-rt", "bag-mt", "htps", "adwin-htps")

# The other learners kept typed arrays, some with a field in each column.
COLUMNS = {
    "ranges": ("low", "high", "listed", "known", "total", "scale"),
    "grids": ("low", "high"),
    "tallies": ("positive", "known"),
}


def learner_state_from_v2(learner: str, state: State) -> State:
    """Views of the arrays given. Raises ValueError for one that format 2 could not have held."""
    if ":" in learner:  # a user's own
        return state
    split = _split_records if learner in TREES else _split_columns
    fields = {key: field for name, array in state.items() for key, field in split(name, array).items()}
    return fields | _extremes(fields) if learner.endswith(("-rt", "-mt")) else fields


def _extremes(fields: State) -> State:
    """The range of each real target was not kept, so it is taken to be three deviations about the mean."""
    mean, spread, count = (fields[f"targets.{field}"] for field in ("mean", "spread", "count"))
    low, high = mean - 3 * spread, mean + 3 * spread
    ends = {"low": low, "next_low": low, "high": high, "next_high": high, "seen": np.ceil(count)}
    return nest("extremes", ends)


def _split_records(name: str, data: NDArray[Any]) -> State:
    if name not in RECORDS:
        raise ValueError(f"{name!r:.50} is no table of format 2")
    layout = RECORDS[name]
    dtype = np.dtype(layout if isinstance(layout, str) else list(layout.items()), align=True)
    check_type(name, data, np.uint8, (*data.shape[:-1], dtype.itemsize))
    records = np.ascontiguousarray(data, np.uint8).view(dtype.newbyteorder("<"))[..., 0]
    if isinstance(layout, str):
        return {name: records}
    return {f"{name}.{field}": records[field] for field in layout if field != "padding"}


def _split_columns(name: str, array: NDArray[Any]) -> State:
    table = name.removeprefix("fitted.")
    if table in COLUMNS:
        check_type(name, array, np.float64, (None, len(COLUMNS[table])))
        return by_field(name, array, COLUMNS[table])
    if table == "counts":
        check_type(name, array, np.int64, (2,))
        ranges = name.replace("counts", "ranges")
        return {f"{ranges}.rows": array[:1], f"{ranges}.steady": array[1:]}
    if table == "fields":
        check_type(name, array[:, :2] if array.ndim > 1 else array, np.float64, (None, 2, 2, None))
        return by_field(name, array, ("missing", "count")) | {f"{name}.density": array[:, 2:]}
    return {name: array}
