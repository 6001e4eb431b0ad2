"""The rare changes to a forest: splitting, pruning, and keeping within the budget.

A kernel pauses for them after a row that marks one as due. Each depends on the rows in use, never on spare
capacity, so it falls on the same row however the stream is cut into batches.
"""

import numpy as np

from learners.trees.forest import link_pairs, release_bins
from learners.trees.splits import MISSING
from learners.trees.tables import Array, Tables

POOLS = ("nodes", "pairs", "bins")
INDEX_BYTES = 16  # for each pair: up to four slots
NODE_SHARE = 0.25  # of the budget, at most
KEPT_SHARE = 0.7  # of the room for pairs, after an eviction
INHERITED_USES = 0.2  # a pair that the lighter child would have used less often is not worth a copy
GROWTH, LEAST_CAPACITY = 256, 4000  # spare capacity is address space only, but growing copies what is in use


class Grower:
    def __init__(self, tables: Tables, budget: int, leaf_models: bool) -> None:
        self.tables = tables
        self.budget = budget  # for everything but the columns
        self.leaf_models = leaf_models

    def plant(self, seed: int) -> None:
        tables, count = self.tables, self.tables.sizes["trees"]
        tables["trees"]["root"] = tables.append_copies("nodes", np.zeros(count, int)) + np.arange(count)
        tables["trees"]["random"] = np.random.SeedSequence(seed % 2**64).generate_state(count, np.uint64)
        self._release_bins(0)  # so that a warm-up compiles every kernel

    def nbytes(self, **sizes: int) -> int:
        return self.tables.nbytes(**sizes) + INDEX_BYTES * sizes.get("pairs", self.tables.sizes["pairs"])

    def pause(self) -> bool:
        """Take note of what the kernel has added, and tell whether a change is due."""
        sizes, status = self.tables.sizes, self.tables.arrays["status"][0]
        sizes["pairs"], sizes["bins"] = int(status["pairs"]), int(status["bins"])
        return status["due"]

    def resume(self) -> None:
        """Give the kernel the sizes, the budget and the capacity that it needs to go on."""
        tables, status = self.tables, self.tables["status"][0]
        for pool in POOLS:
            status[pool] = tables.sizes[pool]
        status["pair_bytes"] = tables.row_bytes("pairs") + INDEX_BYTES
        status["bin_bytes"] = tables.row_bytes("bins")
        status["spare_bytes"] = max(self._spare(), 0)
        status["due"] = status["full"] = False
        tables["rules"]["max_nodes"] = self._max_nodes()
        for pool in ("pairs", "bins"):
            needed = tables.sizes[pool] + int(status["wanted"])
            if needed > tables.capacity[pool]:
                ample = min(
                    max(tables.sizes[pool] * GROWTH, LEAST_CAPACITY), self.budget // tables.row_bytes(pool)
                )
                tables.reserve(pool, max(needed, ample))
        self._link(tables.sizes["pairs"])

    def split(self, tree: int) -> dict[int, Array]:
        """Put a branch in the place of the tree's ripe leaf, which lives on as the heavier child.

        Returns for each child the average of what was summed on its side.
        """
        tables = self.tables
        leaf = int(tables["trees"]["ripe"][tree])
        chosen = tables["nodes"][leaf]
        column = tables["pairs"]["column"][chosen["column"]]
        sides = self._sides(leaf, chosen["column"], chosen["cut"])
        branch = tables.append_copies("nodes", np.array([leaf, leaf]))
        light, nodes, means = branch + 1, tables["nodes"], tables["means"]
        children = [leaf, light] if sides[0][0] >= sides[1][0] else [light, leaf]
        self._put_in_place(branch, leaf)
        nodes["column"][branch], nodes["left"][branch], nodes["right"][branch] = column, *children
        nodes["first_pair"][[branch, light]] = 0
        for child, (count, _) in zip(children, sides, strict=True):
            nodes["parent"][child], nodes["examples"][child] = branch, count
            nodes["depth"][child] += 1
            means["count"][child] = np.minimum(means["count"][child], count)
            self._start_afresh(child)
        tables["trees"]["ripe"][tree] = 0

        pairs = self._release_bins(leaf)
        share = nodes["examples"][light] / nodes["examples"][children].sum()
        if self.leaf_models:
            self._hand_down(pairs, light, share)
        tables["pairs"]["uses"][pairs] *= 1 - share
        return {child: sums / count for child, (count, sums) in zip(children, sides, strict=True)}

    def collapse(self, branches: list[int]) -> list[int]:
        """Replace each subtree by its busiest leaf, which keeps its model but not its statistics.

        Returns the leaves' numbers after the pruning; 0 for one that lay within another subtree.
        """
        nodes, leaves = self.tables["nodes"], []
        for top in branches:
            leaf = top
            while nodes["left"][leaf]:
                leaf = max(nodes["left"][leaf], nodes["right"][leaf], key=nodes["examples"].__getitem__)
            self._put_in_place(leaf, top)
            self._release_bins(leaf)
            self._start_afresh(leaf)
            self.tables["means"][leaf] = self.tables["means"][top]
            self.tables["means"]["sum"][leaf] = 0
            nodes["examples"][leaf] = nodes["examples"][top]
            leaves.append(leaf)
        return self._drop_unreachable()[leaves].tolist()

    def fit(self, **sizes: int) -> None:
        """Shrink, if need be, so that the budget holds with these sizes."""
        nodes = self.tables["nodes"]
        if (excess := len(nodes) - self._max_nodes(**sizes)) > 0:
            self.collapse(self._least_used_branches(excess // 2 + 1))
        if self._spare(**sizes) < 0:
            self.evict(**sizes)

    def evict(self, **sizes: int) -> None:
        """Drop the least used pairs with their bins, the older first. Uses fade, to make way for new ones."""
        tables, pairs = self.tables, self.tables["pairs"]
        room = self._spare(**sizes | {"pairs": 1, "bins": 1})
        costs = tables.row_bytes("bins", **sizes) * pairs["cuts"].astype(int)
        costs += tables.row_bytes("pairs", **sizes) + INDEX_BYTES
        best_first = np.argsort(pairs["uses"], kind="stable")[::-1]
        kept = np.empty(len(pairs), bool)
        kept[best_first] = np.cumsum(costs[best_first]) <= KEPT_SHARE * room
        pairs["uses"] *= 0.75
        self._keep_pairs(kept)

    def renumber_columns(self, numbers: Array) -> None:
        """A branch whose column is forgotten (-1) gives way to the child that a zero goes to."""
        nodes, pairs = self.tables["nodes"], self.tables["pairs"]
        branches = np.flatnonzero(nodes["left"])
        nodes["column"][branches] = numbers[nodes["column"][branches]]
        pairs["column"][1:] = numbers[pairs["column"][1:]]
        for branch in branches[nodes["column"][branches] < 0]:
            self._put_in_place(nodes["left" if nodes["cut"][branch] >= 0 else "right"][branch], branch)
        self._drop_unreachable()

    def reindex(self) -> None:
        self.tables["nodes"]["first_pair"] = 0
        self.tables.arrays["lookup"][:] = 0
        self._link(1)

    def _spare(self, **sizes: int) -> int:
        return self.budget - self.nbytes(**sizes | {"columns": 0})

    def _max_nodes(self, **sizes: int) -> int:
        return int(NODE_SHARE * self.budget) // self.tables.row_bytes("nodes", **sizes)

    def _link(self, start: int) -> None:
        """Enter the pairs from `start` on in the index; all of them, if the index has to grow."""
        tables = self.tables
        needed = tables.sizes["pairs"] + int(tables["status"]["wanted"][0])
        if 2 * needed > tables.capacity["slots"]:
            tables.reserve("slots", 2 << max(needed, LEAST_CAPACITY).bit_length())
            tables["nodes"]["first_pair"], start = 0, 1
        link_pairs(tables.arrays["lookup"], tables["pairs"], tables["nodes"], start)

    def _sides(self, leaf: int, pair: int, cut: float) -> list[tuple[float, Array]]:
        """The weight and the sums of the rows on the left of a cut, and of those on its right."""
        bins, sums = self.tables["bins"], self.tables["sums"]["sum"]
        chain = [self.tables["pairs"]["first_bin"][pair]]
        while following := bins["next"][chain[-1]]:
            chain.append(following)
        cuts, counts, sums = bins["cut"][chain], bins["count"][chain], sums[chain]
        far = cuts > cut if cut >= 0 else (cuts <= cut) & (cuts != MISSING)  # the side without the zeros
        not_near = far | (cuts == MISSING)
        near_count = self.tables["nodes"]["observed"][leaf] - counts[not_near].sum()
        near_sums = self.tables["means"]["sum"][leaf] - sums[not_near].sum(axis=0)
        sides = [(near_count, near_sums), (counts[far].sum(), sums[far].sum(axis=0))]
        return sides if cut >= 0 else sides[::-1]

    def _hand_down(self, pairs: Array, child: int, share: float) -> None:
        """Copy to the child those of the pairs that it is likely to use, as far as half the budget goes."""
        tables = self.tables
        uses = tables["pairs"]["uses"][pairs] * share
        most = self.budget // 2 // int(tables["status"]["pair_bytes"][0])
        if np.count_nonzero(wanted := uses >= INHERITED_USES) > most:
            wanted &= uses > np.partition(uses, -most)[-most]
        start = tables.append_copies("pairs", np.sort(pairs[wanted]))
        copies = tables["pairs"][start:]
        copies["leaf"] = child
        copies["uses"] *= share
        self._link(start)

    def _put_in_place(self, node: int, old: int) -> None:
        nodes = self.tables["nodes"]
        parent = nodes["parent"][node] = nodes["parent"][old]
        links = [nodes[side][parent : parent + 1] for side in ("left", "right")]
        for link in links if parent else [self.tables["trees"]["root"]]:
            link[link == old] = node

    def _start_afresh(self, leaf: int) -> None:
        node = self.tables["nodes"][leaf]
        node["observed"] = node["next_attempt"] = node["age"] = 0
        node["drift"] = (0,) * len(node["drift"])
        self.tables["means"]["sum"][leaf] = 0

    def _release_bins(self, leaf: int) -> Array:
        """Returns the leaf's pairs."""
        tables = self.tables
        pairs, first = np.empty(tables.sizes["pairs"], np.int32), int(tables["nodes"]["first_pair"][leaf])
        return pairs[: release_bins(tables["status"], tables["pairs"], tables["bins"], first, pairs)]

    def _least_used_branches(self, count: int) -> list[int]:
        """Deeper ones first, so that each still hangs in the tree at its turn."""
        nodes = self.tables["nodes"]
        branches = np.flatnonzero(nodes["left"])
        chosen = branches[np.argsort(nodes["examples"][branches], kind="stable")[:count]]
        return chosen[np.argsort(-nodes["depth"][chosen], kind="stable")].tolist()

    def _drop_unreachable(self) -> Array:
        """Drop nodes that no root leads to, and pairs that lost their leaf or column; returns new numbers."""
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
        self._keep_pairs((pairs["leaf"] > 0) & (pairs["column"] >= 0))
        return numbers

    def _keep_pairs(self, kept: Array) -> None:
        tables = self.tables
        kept[0] = True
        pair_numbers = tables.keep("pairs", np.flatnonzero(kept))
        owners = tables["bins"]["pair"]
        owners[:] = pair_numbers[owners]
        bin_numbers = tables.keep("bins", np.append(0, np.flatnonzero(owners)))
        for links in tables["bins"]["next"], tables["pairs"]["first_bin"]:
            links[:] = bin_numbers[links]
        tables["status"]["free_bin"] = 0
        self.reindex()
