"""The rare changes to a forest: splitting, pruning, and keeping within the budget.

A kernel pauses for them after a row that marks one as due. Each depends on the rows in use, never on spare
capacity, so it falls on the same row however the stream is cut into batches.
"""

from struct import Struct

import numpy as np

from isoup.learners.trees.branches import put_in_place, split_leaves, start_afresh
from isoup.learners.trees.eviction import most_used
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.pairs import link_pairs
from isoup.learners.trees.tables import Array, Tables

POOLS = ("nodes", "pairs", "bins")
PAUSED = Struct("qqq?")  # the first fields of `status`; numpy reads them much more slowly
NODE_SHARE = 0.25  # of the budget, at most
KEPT_SHARE = 0.7  # of the room for pairs, after an eviction
LEAST_CAPACITY = 32_000


class Grower:
    def __init__(self, tables: Tables, budget: int, seed: int) -> None:
        self.tables = tables
        self.budget = budget  # for everything but the columns
        trees = tables["trees"]
        tables.resize("nodes", 1 + len(trees))
        trees["root"] = np.arange(1, 1 + len(trees))
        trees["random"] = np.random.SeedSequence(seed % 2**64).generate_state(len(trees), np.uint64)
        self.reindex()

    def reshape(self, **sizes: int) -> None:
        """Give axes other than the pools these sizes, shrinking first if the budget would not hold them."""
        tables = self.tables
        self.row_bytes = {pool: tables.row_bytes(pool, **sizes) for pool in POOLS}
        self.room = self.budget - tables.nbytes(**sizes | dict.fromkeys([*POOLS, "columns"], 0))
        self.max_nodes = int(NODE_SHARE * self.budget) // self.row_bytes["nodes"]
        self.fit()
        for axis, size in sizes.items():
            tables.resize(axis, size)
        tables["rules"]["max_nodes"] = self.max_nodes
        self.status["pair_bytes"], self.status["bin_bytes"] = self.row_bytes["pairs"], self.row_bytes["bins"]
        self.resume()

    def pause(self) -> bool:
        """Take note of what a kernel has added, and tell whether a change is due."""
        sizes = self.tables.sizes
        sizes["nodes"], sizes["pairs"], sizes["bins"], due = PAUSED.unpack_from(self._status_bytes)
        return due

    def resume(self) -> None:
        """Give the kernel the budget and the capacity that it needs to go on."""
        status = self.status
        status["spare_bytes"] = max(self._spare(), 0)
        status["due"] = status["full"] = False
        self._make_room("pairs", int(status["wanted_pairs"]))
        self._make_room("bins", int(status["wanted_bins"]))

    def split(self, leaf_models: bool) -> None:
        """Split the ripe leaves. With `leaf_models`, children inherit pairs, up to half the budget."""
        tables, ripe = self.tables, self.tables["trees"]["ripe"]
        most = leaf_models * self.budget // 2 // self.row_bytes["pairs"]
        tables.ensure("nodes", tables.sizes["nodes"] + 2 * len(ripe))
        self._make_room(
            "pairs", sum(min(pairs, most) for pairs in tables["directories"]["pairs"][ripe].tolist())
        )
        tables.call(split_leaves, *tables.groups(Forest), tables.rows("nodes"), tables.rows("pairs"), most)
        self.pause()

    def collapse(self, branches: list[int]) -> list[int]:
        """Replace each subtree by its busiest leaf, which keeps its model but not its statistics.

        Returns the leaves' numbers after the pruning; 0 for one that lay within another subtree.
        """
        tables, nodes, leaves = self.tables, self.tables["nodes"], []
        for top in branches:
            leaf = top
            while nodes["left"][leaf]:
                leaf = int(max(nodes["left"][leaf], nodes["right"][leaf], key=nodes["examples"].__getitem__))
            tables["means"][leaf], nodes["examples"][leaf] = tables["means"][top], nodes["examples"][top]
            tables.call(put_in_place, *tables.groups(Forest), leaf, top)
            tables.call(start_afresh, *tables.groups(Forest), leaf)
            leaves.append(leaf)
        return self._drop_unreachable()[leaves].tolist()

    def fit(self) -> None:
        """Shrink, if need be, so that the budget holds."""
        if (excess := self.tables.sizes["nodes"] - self.max_nodes) > 0:
            self.collapse(self._least_used_branches(excess // 2 + 1))
        if self._spare() < 0:
            self.evict()

    def evict(self) -> None:
        """Drop the least used pairs with their bins. Uses fade, to make way for new ones."""
        tables, costs = self.tables, self.row_bytes
        room = self.room - tables.sizes["nodes"] * costs["nodes"] - costs["pairs"] - costs["bins"]
        limits = costs["pairs"], costs["bins"], KEPT_SHARE * room
        self._keep_pairs(tables.call(most_used, *tables.groups(Forest), *limits))

    def renumber_columns(self, numbers: Array) -> None:
        """A branch whose column is forgotten (-1) gives way to the child that a zero goes to."""
        tables, nodes, pairs = self.tables, self.tables["nodes"], self.tables["pairs"][1:]
        branches = np.flatnonzero(nodes["left"])
        for branch in branches[numbers[nodes["column"][branches]] < 0].tolist():
            child = int(nodes["left" if nodes["cut"][branch] >= 0 else "right"][branch])
            tables.call(put_in_place, *tables.groups(Forest), child, branch)
        nodes["column"][branches] = numbers[nodes["column"][branches]]
        pairs["leaf"][numbers[pairs["column"]] < 0] = 0
        pairs["column"] = numbers[pairs["column"]]
        self._drop_unreachable()

    def reindex(self) -> None:
        """Bring what is not saved into line with the tables that are."""
        tables = self.tables
        self.status = status = tables.arrays["status"][0]
        self._status_bytes = tables.arrays["status"].view(np.uint8).data
        tables.arrays["lookup"].reshape(-1)[: status["cells"]] = 0
        tables.arrays["directories"][:] = 0
        for pool in POOLS:
            status[pool] = tables.sizes[pool]
        tables.call(link_pairs, *tables.groups(Forest))

    def _spare(self) -> int:
        return self.room - sum([self.tables.sizes[pool] * size for pool, size in self.row_bytes.items()])

    def _make_room(self, pool: str, rows: int) -> None:
        """Growing copies what is in use, so a large pool soon takes all the address space it may need."""
        tables, size = self.tables, self.tables.sizes[pool]
        if size + rows > tables.capacity[pool]:
            ample = min(
                max(8 * size * size // LEAST_CAPACITY, LEAST_CAPACITY),
                2 * self.budget // self.row_bytes[pool],
            )
            tables.reserve(pool, max(size + 2 * rows, ample))

    def _least_used_branches(self, count: int) -> list[int]:
        """Deeper ones first, so that each still hangs in the tree at its turn."""
        nodes = self.tables["nodes"]
        branches = np.flatnonzero(nodes["left"])
        chosen = branches[np.argsort(nodes["examples"][branches], kind="stable")[:count]]
        return chosen[np.argsort(-nodes["depth"][chosen], kind="stable")].tolist()

    def _drop_unreachable(self) -> Array:
        """Drop nodes that no root leads to, and pairs with no leaf. Returns the nodes' new numbers."""
        tables, nodes = self.tables, self.tables["nodes"]
        reached = np.arange(len(nodes)) == 0
        level, depth = tables["trees"]["root"], 0
        while len(level):
            reached[level], nodes["depth"][level] = True, depth
            level = np.concatenate([nodes["left"][level], nodes["right"][level]])
            level, depth = level[level > 0], depth + 1
        numbers = tables.keep("nodes", np.flatnonzero(reached))
        nodes, trees, pairs = tables["nodes"], tables["trees"], tables["pairs"]
        for links in nodes["left"], nodes["right"], nodes["parent"], pairs["leaf"], trees["root"]:
            links[:] = numbers[links]
        self._keep_pairs(pairs["leaf"] > 0)
        return numbers

    def _keep_pairs(self, kept: Array) -> None:
        tables = self.tables
        kept[0] = True
        count = np.count_nonzero(kept)
        order = np.arange(count)
        order[~kept[:count]] = count + np.flatnonzero(kept[count:])  # the last fill the gaps, so few move
        pair_numbers = tables.keep("pairs", order)
        owners = tables["bins"]["pair"]
        owners[:] = pair_numbers[owners]
        bin_numbers = tables.keep("bins", np.append(0, np.flatnonzero(owners)))
        tables["pairs"]["first_bin"] = bin_numbers[tables["pairs"]["first_bin"]]
        tables["free_runs"]["first"] = 0
        self.reindex()
