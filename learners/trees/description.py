"""A tree learner as plain data, for people to read."""

import numpy as np

from learners.description import Leaf, Split
from learners.trees.tables import Array, Tables


def describe_tree(tables: Tables, labels: int) -> Leaf | Split:
    nodes, means = tables["nodes"], tables["means"]["mean"]
    described: dict[int, Leaf | Split] = {}
    for number in np.argsort(-nodes["depth"]).tolist():  # children first
        node = nodes[number]
        if node["left"]:
            children = described[node["left"]], described[node["right"]]
            described[number] = Split(int(node["column"]), float(node["cut"]), *children)
        else:
            described[number] = Leaf(float(node["examples"]), means[number].ravel()[:labels].tolist())
    return described[tables["trees"]["root"][0]]


def average_over_leaves(tables: Tables, by_pair: Array) -> Array:
    """A value of each pair as one of each column, weighted by how often each leaf uses the column."""
    pairs, columns = tables["pairs"][1:], tables.sizes["columns"]
    sums = np.bincount(pairs["column"], by_pair[1:] * pairs["uses"], columns)
    return sums / np.maximum(np.bincount(pairs["column"], pairs["uses"], columns), 1e-30)


def strongest(weights: Array, top: int) -> list[tuple[int, float]]:
    columns = np.argsort(-weights, kind="stable")[:top]
    return [(int(column), float(weights[column])) for column in columns if weights[column] > 0]
