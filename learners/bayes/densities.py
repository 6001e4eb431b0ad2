"""What a feature's value says about each label: log p(value | label applies) - log p(value | it does not).

Statistics are kept for non-zero values only. The zeros of a class are its total less the rest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled, subroutine
from isoup.learners.ranges import HIGH, KNOWN, LOW, SCALE, TOTAL, Ranges

GAUSSIAN, CAUCHY, DISCRETE = range(3)
# The fields of a column, for each class of each label. Discrete densities have bins in place of moments.
MISSING, COUNT, MEAN, SQUARES = range(4)
FIRST_BIN = 2
QUARTILE_SQUARED = 0.6745**2  # a Cauchy density gets the quartiles of the Gaussian
STRONGEST = 1e6  # the most evidence that one value gives, so that sums stay finite and precise
ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))

Numbers = NDArray[np.float64]
Moments = tuple[float, float, float]  # count, mean and sum of squared deviations


class Statistics(NamedTuple):
    density: int
    smoothing: float  # the m of the M-estimate: how many imagined rows each class gets
    ranges: Ranges
    totals: Numbers  # [class, label]
    fields: Numbers  # [column, field, class, label]
    grids: Numbers  # [column, LOW or HIGH]: the range that its bins divide


@subroutine
def add_value(
    statistics: Statistics, column: int, value: float, labels: NDArray[np.float32], weight: float
) -> None:
    """Count a value in its class of each known label. The ranges and the grid must cover it."""
    fields, slot = statistics.fields[column], 0
    if statistics.density == DISCRETE:
        slot = bin_of(statistics.grids, column, len(fields) - FIRST_BIN, value)
    for side in range(2):  # with no branch on a label, so that the loops vectorise
        counts = fields[MISSING if np.isnan(value) else COUNT, side]
        for label in range(len(labels)):
            counts[label] += weight * (labels[label] == side)
        if np.isnan(value):
            continue
        if statistics.density == DISCRETE:
            for label in range(len(labels)):
                fields[FIRST_BIN + slot, side, label] += weight * (labels[label] == side)
            continue
        means, squares = fields[MEAN, side], fields[SQUARES, side]
        for label in range(len(labels)):
            step = (value - means[label]) * weight * (labels[label] == side)
            means[label] += step / max(counts[label], 1e-300)
            squares[label] += step * (value - means[label])


@subroutine
def bin_of(grids: Numbers, column: int, bins: int, value: float) -> int:
    """Bins are equally wide and include their upper edge; the outer two take all beyond."""
    place = bins * (value - grids[column, LOW]) / (grids[column, HIGH] - grids[column, LOW])
    return int(np.ceil(min(place, bins))) - 1 if place > 0 else 0


@compiled
def regrid(statistics: Statistics, column: int) -> None:
    """Once a column's range has grown, share each old bin among the one or two new ones that it overlaps."""
    grids, table = statistics.grids, statistics.ranges.table
    low, high = grids[column, LOW], grids[column, HIGH]
    if low == table[column, LOW] and high == table[column, HIGH]:
        return
    grids[column, LOW], grids[column, HIGH] = table[column, LOW], table[column, HIGH]
    counts = statistics.fields[column, FIRST_BIN:]
    old, bins = counts.copy(), len(counts)
    counts.fill(0)
    width, new_width = (high - low) / bins, (grids[column, HIGH] - grids[column, LOW]) / bins
    for slot in range(bins):
        top = low + (slot + 1) * width
        upper = bin_of(grids, column, bins, top)
        share = (top - grids[column, LOW] - upper * new_width) / width
        share = share if 0 <= share < 1 and upper > 0 else 1.0
        for side in range(2):
            for label in range(counts.shape[2]):
                counts[upper, side, label] += share * old[slot, side, label]
                counts[max(upper - 1, 0), side, label] += (1 - share) * old[slot, side, label]


@subroutine
def weigh(statistics: Statistics, column: int, value: float, own: Numbers, out: Numbers) -> None:
    """Write a value's evidence to `out`, leaving out its own row, whose weight is `own[class, label]`."""
    table, fields, totals = statistics.ranges.table, statistics.fields[column], statistics.totals
    if np.isnan(value) or table[column, SCALE] == 0:
        out.fill(0)
    elif table[column, HIGH] == 1 and table[column, TOTAL] == table[column, KNOWN]:
        weigh_flag(fields, totals, own, statistics.smoothing, value != 0, out)
    elif statistics.density == DISCRETE:
        slot = bin_of(statistics.grids, column, len(fields) - FIRST_BIN, value)
        has_zero = slot == bin_of(statistics.grids, column, len(fields) - FIRST_BIN, 0.0)
        weigh_bin(fields, totals, own, statistics.smoothing, slot, has_zero, out)
    else:
        weigh_moments(fields, totals, own, statistics.smoothing, value, statistics.density == CAUCHY, out)


@subroutine
def weigh_flag(fields: Numbers, totals: Numbers, own: Numbers, m: float, is_set: bool, out: Numbers) -> None:
    """For a column of zeros and ones. The M-estimate leans to the overall rate, which suits rare words."""
    for label in range(len(out)):
        no, yes = totals[0, label] - fields[MISSING, 0, label], totals[1, label] - fields[MISSING, 1, label]
        alike_no = (fields[COUNT, 0, label] if is_set else no - fields[COUNT, 0, label]) - own[0, label]
        alike_yes = (fields[COUNT, 1, label] if is_set else yes - fields[COUNT, 1, label]) - own[1, label]
        no, yes = no - own[0, label], yes - own[1, label]
        rate = (alike_no + alike_yes + 0.5) / (no + yes + 1)
        out[label] = log_ratio(alike_yes, yes, alike_no, no, m, rate) if alike_no + alike_yes > 0 else 0.0


@subroutine
def weigh_bin(
    fields: Numbers, totals: Numbers, own: Numbers, m: float, slot: int, has_zero: bool, out: Numbers
) -> None:
    """Equation 4 of the paper."""
    for label in range(len(out)):
        no, yes = totals[0, label] - fields[MISSING, 0, label], totals[1, label] - fields[MISSING, 1, label]
        alike_no = fields[FIRST_BIN + slot, 0, label] + has_zero * (no - fields[COUNT, 0, label])
        alike_yes = fields[FIRST_BIN + slot, 1, label] + has_zero * (yes - fields[COUNT, 1, label])
        out[label] = log_ratio(
            alike_yes - own[1, label],
            yes - own[1, label],
            alike_no - own[0, label],
            no - own[0, label],
            m,
            1 / (len(fields) - FIRST_BIN),
        )


@subroutine
def log_ratio(alike_yes: float, yes: float, alike_no: float, no: float, m: float, rate: float) -> float:
    """Of the M-estimates (equation 2) of a value's probability in the two classes."""
    ratio = (max(alike_yes, 0.0) + m * rate) * (no + m) / ((max(alike_no, 0.0) + m * rate) * (yes + m))
    return bounded(_log(ratio))


@subroutine
def weigh_moments(
    fields: Numbers, totals: Numbers, own: Numbers, m: float, value: float, cauchy: bool, out: Numbers
) -> None:
    """Each class gets `m` imagined rows with the mean and variance of both, so no variance is zero."""
    for label in range(len(out)):
        no = class_moments(fields, totals, own, 0, label, value)
        yes = class_moments(fields, totals, own, 1, label, value)
        count, mean, squares = pooled(no, yes)
        imagined = m, mean, m * squares / count
        z_no, precision_no = standardised(pooled(no, imagined), value)
        z_yes, precision_yes = standardised(pooled(yes, imagined), value)
        if cauchy:
            tails = (QUARTILE_SQUARED + z_no) / (QUARTILE_SQUARED + z_yes)
            out[label] = bounded(_log(np.sqrt(precision_yes / precision_no) * tails))
        else:
            out[label] = bounded((_log(precision_yes / precision_no) + z_no - z_yes) / 2)


@subroutine
def class_moments(
    fields: Numbers, totals: Numbers, own: Numbers, side: int, label: int, value: float
) -> Moments:
    count = fields[COUNT, side, label]
    moments = count, fields[MEAN, side, label], fields[SQUARES, side, label]
    zeros = totals[side, label] - fields[MISSING, side, label] - count
    if zeros > 0:
        moments = pooled(moments, (zeros, 0.0, 0.0))
    return pooled(moments, (-own[side, label], value, 0.0)) if own[side, label] else moments


@subroutine
def pooled(one: Moments, other: Moments) -> Moments:
    """Two groups as one. A negative count takes a group out."""
    count, gap = one[0] + other[0], other[1] - one[1]
    share = other[0] / count
    mean, squares = one[1] + gap * share, max(one[2] + other[2] + gap * gap * one[0] * share, 0.0)
    return (count, mean, squares) if count > 0 else (0.0, 0.0, 0.0)


@subroutine
def standardised(moments: Moments, value: float) -> tuple[float, float]:
    """The squared z-score of a value, and the inverse of the variance."""
    precision = moments[0] / moments[2]
    return (value - moments[1]) ** 2 * precision, precision


@subroutine
def bounded(evidence: float) -> float:
    """NaN arises where nothing has varied yet, which is no evidence."""
    return 0.0 if np.isnan(evidence) else min(max(evidence, -STRONGEST), STRONGEST)


@subroutine
def _log(x: float) -> float:
    """To 14 digits, in operations that vectorise, which a call to the C library does not."""
    bits = np.float64(x).view(np.int64)
    octave = (bits - ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (octave << 52)).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for power in range(17, 0, -2):
        series = series * (ratio * ratio) + 2 / power
    return float(octave * np.log(2) + ratio * series) if x >= 0 else np.nan
