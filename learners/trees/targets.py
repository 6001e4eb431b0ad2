"""Running means and spreads of the targets."""

from isoup.learners.compiling import subroutine
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.lanes import (
    Lanes,
    absolute,
    add,
    fill,
    load,
    maximum,
    minimum,
    read_block,
    sqrt,
    store,
    where,
)
from isoup.learners.trees.tables import Array, Record

LONGEST_MEMORY = 1e5  # examples in a running mean; float32 could not move a longer one


@subroutine
def update_mean(cell: Record, target: Lanes, weight: float) -> Lanes:
    """Add the known targets to a running `mean` and `count`. Returns their share in the new mean."""
    known = target == target
    count = load(cell.count) + where(known, weight, 0.0)
    share = where(known, weight / maximum(count, 1e-30), 0.0)
    add(cell.mean, where(known, share * (target - load(cell.mean)), 0.0))
    store(cell.count, minimum(count, LONGEST_MEMORY))
    return share


@subroutine
def observe_targets(forest: Forest, targets: Array, weight: float) -> None:
    """Keep the mean and standard deviation of each target over the whole stream."""
    for block in range(len(forest.targets)):
        cell, target = forest.targets[block], read_block(targets, block)
        known = target == target
        if forest.rules[0].real_targets:
            store(cell.origin, where(load(cell.count) > 0.0, load(cell.origin), where(known, target, 0.0)))
        deviation = where(known, target - load(cell.mean), 0.0)
        share = update_mean(cell, target, weight)
        unit = maximum(load(cell.spread) + absolute(deviation), 1e-30)  # squares could overflow
        old, new = load(cell.spread) / unit, deviation / unit
        store(cell.spread, unit * sqrt((1.0 - share) * (old * old + share * new * new)))


@subroutine
def per_spread(forest: Forest, block: int) -> Lanes:
    """The factor that puts targets on one scale. Labels share one already."""
    if not forest.rules[0].real_targets:
        return fill(1.0)
    spread = load(forest.targets[block].spread)
    return where(spread > 1e-30, 1.0 / spread, 0.0)
