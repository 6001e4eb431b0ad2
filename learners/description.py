"""What a learner may tell about itself, through `describe(top) -> Description`."""

from typing import NamedTuple


class Leaf(NamedTuple):
    examples: float
    means: list[float]  # by label


class Split(NamedTuple):
    column: int  # negative if the feature has since been forgotten
    cut: float
    low: "Leaf | Split"  # value <= cut
    high: "Leaf | Split"


class Description(NamedTuple):
    tree: Leaf | Split
    strongest: list[list[tuple[int, float]]]  # by label: up to `top` columns and their weights, best first
