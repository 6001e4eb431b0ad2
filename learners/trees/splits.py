"""Gathers a leaf's statistics, and decides by the Hoeffding bound when and where it splits."""

from math import inf, isnan, sqrt

from learners.trees import lanes
from learners.trees.forest import Forest, add_pair, afford
from learners.trees.lanes import (
    Lanes,
    add,
    fill,
    load,
    log,
    maximum,
    minimum,
    read_block,
    store,
    subroutine,
    total,
    where,
)
from learners.trees.tables import Array, Record

MISSING = -inf  # the cut of the bin of missing values
LEAST_MERIT = 1e-9  # anything less is rounding
LEAST_LOSS = 0.25  # so that a leaf that is nearly perfect does not split off its few mistakes
LONGEST_MEMORY = 1e5  # examples in a running mean; float32 could not move a longer one
PAIRS_PER_ROW = 50  # a leaf with very many pairs waits longer between attempts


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
        unit = maximum(load(cell.spread) + lanes.absolute(deviation), 1e-30)  # squares could overflow
        old, new = load(cell.spread) / unit, deviation / unit
        store(cell.spread, unit * lanes.sqrt((1.0 - share) * (old * old + share * new * new)))


@subroutine
def per_spread(forest: Forest, block: int) -> Lanes:
    """The factor that puts targets on one scale. Labels share one already."""
    if not forest.rules[0].real_targets:
        return fill(1.0)
    spread = load(forest.targets[block].spread)
    return where(spread > 1e-30, 1.0 / spread, 0.0)


@subroutine
def observe(forest: Forest, tree: Record, leaf: int, entries: Array, targets: Array, weight: float) -> None:
    """Add a row to its leaf. An unknown target is summed as the leaf's mean, which favours no split."""
    for block in range(len(forest.work)):
        cell, target = forest.means[leaf, block], read_block(targets, block)
        update_mean(cell, target, weight)
        filled = where(target == target, target, load(cell.mean))
        store(forest.work[block].row, (filled - load(forest.targets[block].origin)) * weight)
    add_to_sums(forest, tree, leaf, entries, weight)


@subroutine
def add_to_sums(forest: Forest, tree: Record, leaf: int, entries: Array, weight: float) -> None:
    """Sum the `row` of `work`, giving entries the pairs that they lack, and mark the leaf if it is ripe."""
    node, rules, work = forest.nodes[leaf], forest.rules[0], forest.work
    growing = node.depth < rules.max_depth and forest.status[0].nodes + 2 <= rules.max_nodes
    for entry in entries:
        if not entry.pair:
            entry.pair = add_pair(forest, leaf, entry.column)
            if not entry.pair:
                continue
        forest.pairs[entry.pair].uses += 1
        if growing and entry.value != 0:
            number = _find_bin(forest, entry.pair, MISSING if isnan(entry.value) else entry.value)
            if number:
                forest.bins[number].count += weight
                for block in range(len(work)):
                    add(forest.sums[number, block].sum, load(work[block].row))
    if growing:
        node.observed += weight
        for block in range(len(work)):
            add(forest.means[leaf, block].sum, load(work[block].row))
        if node.observed >= max(node.next_attempt, rules.grace) and _is_ripe(forest, leaf):
            tree.ripe = leaf
            forest.status[0].due = True


@subroutine
def _find_bin(forest: Forest, owner: int, value: float) -> int:
    """The bin for a value, or 0 if the budget is spent.

    The first distinct values become the cuts. Later ones join the next bin up, or else stretch the highest;
    no bin spans zero, so the sums are exact for every cut.
    """
    bins, status, pair = forest.bins, forest.status[0], forest.pairs[owner]
    below, above = 0, pair.first_bin
    while above and bins[above].cut < value:
        below, above = above, bins[above].next
    if bins[above].cut == value:
        return above
    if pair.cuts >= forest.rules[0].max_cuts and value != MISSING:
        if above and (bins[above].cut > 0) == (value > 0):
            return above
        if below and (bins[below].cut > 0) == (value > 0) and bins[below].cut != MISSING:
            bins[below].cut = value
            return below
    number = status.free_bin
    if number:
        status.free_bin = bins[number].next
        for block in range(len(forest.work)):
            store(forest.sums[number, block].sum, 0.0)
    elif afford(status, status.bin_bytes):
        number = status.bins
        status.bins += 1
    else:
        return 0
    bins[number].cut, bins[number].count, bins[number].next, bins[number].pair = value, 0.0, above, owner
    if below:
        bins[below].next = number
    else:
        pair.first_bin = number
    pair.cuts += 1
    return number


@subroutine
def _is_ripe(forest: Forest, leaf: int) -> bool:
    """Whether the best column is surely better than the second, or as good as. Notes its cut in the node."""
    node, rules = forest.nodes[leaf], forest.rules[0]
    best = second = 0.0
    number, pairs = node.first_pair, 0
    while number:
        pair = forest.pairs[number]
        if pair.first_bin:
            merit, cut = _best_cut(forest, leaf, pair.first_bin)
            if merit > best:
                best, second = merit, best
                node.column, node.cut = number, cut
            else:
                second = max(second, merit)
        number, pairs = pair.next, pairs + 1
    node.next_attempt = node.observed + max(rules.grace, pairs / PAIRS_PER_ROW)
    bound = sqrt(rules.log_confidence / (2 * node.observed))
    lead = 1 - second / best
    if rules.entropy_range:
        lead, bound = best - second, bound * rules.entropy_range
    price = rules.leaf_price * forest.status[0].nodes / 2 * (node.drift.mean + LEAST_LOSS)
    return best > LEAST_MERIT and best * node.observed >= price and (lead > bound or bound < rules.tie)


@subroutine
def _best_cut(forest: Forest, leaf: int, number: int) -> tuple[float, float]:
    """The merit and value of the best cut of a list of bins. Missing values are on neither side."""
    bins, work, observed = forest.bins, forest.work, forest.nodes[leaf].observed
    missing = number if bins[number].cut == MISSING else 0
    first = bins[number].next if missing else number
    known = zeros = observed - bins[missing].count
    for block in range(len(work)):
        sums = load(forest.means[leaf, block].sum) - load(forest.sums[missing, block].sum)
        store(work[block].known, sums)
        store(work[block].zeros, sums)
        store(work[block].left, 0.0)
    number = first
    while number:
        zeros -= bins[number].count
        for block in range(len(work)):
            add(work[block].zeros, 0.0 - load(forest.sums[number, block].sum))
        number = bins[number].next

    best = best_cut = left = 0.0
    number, past_zero = first, False
    while number:
        at_zero = not past_zero and bins[number].cut > 0
        cut = 0.0 if at_zero else bins[number].cut
        left += zeros if at_zero else bins[number].count
        for block in range(len(work)):
            add(
                work[block].left, load(work[block].zeros) if at_zero else load(forest.sums[number, block].sum)
            )
        if at_zero:
            past_zero = True
        else:
            number = bins[number].next
        if min(left, known - left) > 1e-4 * known:  # less could be rounding
            merit = _merit(forest, left, known - left) * known / observed
            if merit > best:
                best, best_cut = merit, cut
    return best, best_cut


@subroutine
def _merit(forest: Forest, left: float, right: float) -> float:
    """The fall in variance, or in entropy, summed over the targets, from the sums in `work`."""
    merit, share = fill(0.0), left / (left + right)
    for block in range(len(forest.work)):
        cell = forest.work[block]
        left_mean = load(cell.left) * (1 / left)
        right_mean = (load(cell.known) - load(cell.left)) * (1 / right)
        if forest.rules[0].entropy_range:
            whole = _entropy(share * left_mean + (1 - share) * right_mean)
            merit += whole - share * _entropy(left_mean) - (1 - share) * _entropy(right_mean)
        else:
            gap = (left_mean - right_mean) * per_spread(forest, block)
            merit += gap * gap * (share * (1 - share))
    return total(merit)


@subroutine
def _entropy(p: Lanes) -> Lanes:
    """In bits."""
    return (p * log(p) + (1.0 - p) * log(1.0 - p)) * -1.442695
