"""A tree learner as plain data, for people to read."""

from typing import TypedDict

import numpy as np

from isoup.learners.trees.tables import Array, Tables


class Node(TypedDict):
    """A branch sends a row to its first child if the column's value is at most `cut`. A leaf has `means`."""

    column: int | None
    cut: float | None
    children: list[int]  # places in the tree's list
    examples: float
    means: list[float] | None


class Description(TypedDict):
    trees: list[list[Node]]  # each parent before its children
    strongest: list[list[tuple[int, float]]]  # by label: columns and weights, the largest in size first


def describe_trees(tables: Tables, labels: int) -> list[list[Node]]:
    nodes, means, trees = tables["nodes"], tables["means"]["mean"], []
    for root in tables["trees"]["root"].tolist():
        numbers, tree = [root], []
        for number in numbers:
            node = nodes[number]
            examples = float(node["examples"])
            if node["left"]:
                children = [len(numbers), len(numbers) + 1]
                numbers += [node["left"], node["right"]]
                column, cut = int(node["column"]), float(node["cut"])
                tree.append(Node(column=column, cut=cut, children=children, examples=examples, means=None))
            else:
                values = means[number].ravel()[:labels].tolist()
                tree.append(Node(column=None, cut=None, children=[], examples=examples, means=values))
        trees.append(tree)
    return trees


def average_over_leaves(tables: Tables, by_pair: Array) -> Array:
    """A value of each pair as one of each column, weighted by how often each leaf uses the column."""
    pairs, columns = tables["pairs"][1:], tables.sizes["columns"]
    sums = np.bincount(pairs["column"], by_pair[1:] * pairs["uses"], columns)
    return sums / np.maximum(np.bincount(pairs["column"], pairs["uses"], columns), 1e-30)


def strongest(weights: Array, top: int) -> list[tuple[int, float]]:
    columns = np.argsort(-abs(weights), kind="stable")[:top]
    return [(int(column), float(weights[column])) for column in columns if weights[column]]
