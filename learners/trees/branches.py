"""Puts a branch in the place of a leaf, and a leaf in the place of a branch."""

from isoup.learners.compiling import kernel, signed, subroutine
from isoup.learners.trees.bins import MISSING, free_run
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.lanes import add, copy_row, load, minimum, store
from isoup.learners.trees.pairs import link_pair, listed_pair, open_directory
from isoup.learners.trees.tables import Array, Record

INHERITED_USES = 0.2  # a pair that the lighter child would have used less often is not worth a copy
STALE_COUNT = 5.0  # the examples that means are worth when they came from other rows


@kernel
def split_leaves(forest: Forest, by_node: tuple[Array, ...], by_pair: tuple[Array, ...], most: int) -> None:
    """Split each tree's ripe leaf, which lives on as the heavier child; the other inherits `most` pairs.

    `by_node` and `by_pair` are the tables whose rows a child inherits.
    """
    nodes, status = forest.nodes, forest.status[0]
    for tree in forest.trees:
        leaf, tree.ripe = signed(tree.ripe), 0
        if not leaf or tree.stale:
            continue
        branch, light = status.nodes, status.nodes + 1
        status.nodes += 2
        for rows in by_node:
            copy_row(rows, branch, leaf)
            copy_row(rows, light, leaf)
        put_in_place(forest, branch, leaf)
        share = _divide(forest, branch, leaf, light)
        if most:
            _hand_down(forest, by_pair, leaf, light, share, most)
        for child in (leaf, light):
            nodes[child].parent = branch
            nodes[child].depth += 1
            start_afresh(forest, child)
        for place in range(forest.directories[leaf].pairs):
            forest.pairs[listed_pair(forest, forest.directories[leaf], place)].uses *= 1 - share


@subroutine
def _divide(forest: Forest, branch: int, heavy: int, light: int) -> float:
    """Give the branch its children and them their sides' means. Returns the lighter one's share."""
    node = forest.nodes[branch]
    pair, cut = forest.pairs[node.column], node.cut
    first = pair.first_bin
    if first:
        far, near = _sides(forest, branch, forest.bins, forest.sums, first, forest.bins[first].length)
    else:
        far, near = _sides(forest, branch, forest.pairs, forest.pair_sums, node.column, 1)
    far_child, near_child = (heavy, light) if far > near else (light, heavy)
    node.column = pair.column
    node.left, node.right = (near_child, far_child) if cut >= 0 else (far_child, near_child)
    for child, examples in (far_child, far), (near_child, near):
        forest.nodes[child].examples = examples
        for block, work in enumerate(forest.work):
            means, count = forest.means[child, block], examples
            if forest.rules[0].errors:
                count = min(count, STALE_COUNT)
            else:
                summed = load(work.side) if child == far_child else load(work.row)
                store(means.mean, summed / examples + load(forest.targets[block].origin))
            store(means.count, minimum(load(means.count), count))
    return min(far, near) / (far + near)


@subroutine
def _sides(
    forest: Forest, branch: int, bins: Array, sums: Array, first: int, length: int
) -> tuple[float, float]:
    """The examples beyond the cut, and on the side of zero. `side` and `row` in `work` get their sums."""
    cut, far, near = forest.nodes[branch].cut, 0.0, forest.nodes[branch].observed
    for block, work in enumerate(forest.work):
        store(work.side, 0.0)
        store(work.row, load(forest.means[branch, block].sum))
    for number in range(first, first + length):
        missing = bins[number].cut == MISSING
        if missing or (bins[number].cut > cut) == (cut >= 0):
            far, near = far + bins[number].count * (not missing), near - bins[number].count
            for block, work in enumerate(forest.work):
                add(work.row, 0.0 - load(sums[number, block].sum))
                if not missing:
                    add(work.side, load(sums[number, block].sum))
    return far, near


@subroutine
def _hand_down(
    forest: Forest, by_pair: tuple[Array, ...], leaf: int, child: int, share: float, most: int
) -> None:
    """Copy to the child those of the leaf's pairs that it is likely to use."""
    status, directory, least = forest.status[0], forest.directories[leaf], INHERITED_USES / share
    while _count_used(forest, directory, least) > most:
        least *= 1.5
    open_directory(forest, forest.directories[child], _count_used(forest, directory, least))
    for place in range(directory.pairs):
        number = listed_pair(forest, directory, place)
        if forest.pairs[number].uses >= least:
            for rows in by_pair:
                copy_row(rows, status.pairs, number)
            copy = forest.pairs[status.pairs]
            copy.leaf, copy.first_bin, copy.uses = child, 0, copy.uses * share
            link_pair(forest, status.pairs)
            status.pairs += 1


@subroutine
def _count_used(forest: Forest, directory: Record, least: float) -> int:
    count = 0
    for place in range(directory.pairs):
        count += forest.pairs[listed_pair(forest, directory, place)].uses >= least
    return count


@kernel
def put_in_place(forest: Forest, number: int, old: int) -> None:
    parent = forest.nodes[number].parent = forest.nodes[old].parent
    if not parent:
        for tree in forest.trees:
            tree.root = number if tree.root == old else tree.root
    elif forest.nodes[parent].left == old:
        forest.nodes[parent].left = number
    elif forest.nodes[parent].right == old:
        forest.nodes[parent].right = number


@kernel
def start_afresh(forest: Forest, leaf: int) -> None:
    """Clear a leaf's statistics. It keeps its means and its model."""
    node, directory = forest.nodes[leaf], forest.directories[leaf]
    node.observed = node.next_attempt = node.age = 0
    node.drift.count = node.drift.mean = node.drift.variance = node.drift.excess = 0
    for means in forest.means[leaf]:
        store(means.sum, 0.0)
    for place in range(directory.pairs):
        number = listed_pair(forest, directory, place)
        forest.pairs[number].count = 0
        for sums in forest.pair_sums[number]:
            store(sums.sum, 0.0)
        if forest.pairs[number].first_bin:
            free_run(forest, forest.pairs[number])
