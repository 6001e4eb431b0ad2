"""A model in words: its settings, its tree and each label's strongest features."""

from collections.abc import Iterator

from isoup.learners.featuriser.vocabulary import WORD_PREFIX
from isoup.learners.model import Model
from isoup.learners.trees.description import Description, Node

LEAF_LABELS = 3


def lines(model: Model, top: int, depth: int) -> Iterator[str]:
    labels, features = model.labels.names, model.featuriser.vocabulary.names()
    yield f"{model.settings.options} --threshold {model.settings.threshold}"
    yield f"{len(labels):,} labels, {len(features):,} features, {model.nbytes / 1e6:.2f} MB"
    if not hasattr(model.learner, "describe"):
        yield f"Labels: {', '.join(labels)}"
        return
    description: Description = model.learner.describe(top)
    trees = description["trees"]
    yield from ("", "Tree" if len(trees) == 1 else f"The first of {len(trees)} trees")
    yield from branches(trees[0], depth, labels, features)
    if any(description["strongest"]):
        yield from ("", "Strongest features")
        for label, strongest in zip(labels, description["strongest"], strict=False):
            weights = (f"{shown(features[column])} {weight:+.3g}" for column, weight in strongest)
            yield f"  {label}: {', '.join(weights) or 'none yet'}"


def branches(tree: list[Node], depth: int, labels: list[str], features: list[str]) -> Iterator[str]:
    pending = [(tree[0], 0, "all")]
    while pending:
        node, level, title = pending.pop()
        line = f"{'  ' * (level + 1)}{title} ({node['examples']:,.0f} examples)"
        if node["means"] is not None:
            best = sorted(zip(node["means"], labels, strict=False), reverse=True)[:LEAF_LABELS]
            yield f"{line}: {', '.join(f'{label} {mean:.3g}' for mean, label in best)}"
        elif level == depth:
            yield f"{line}: more with --depth"
        else:
            yield line
            sides = zip(node["children"], conditions(node, features), strict=True)
            pending += reversed([(tree[child], level + 1, condition) for child, condition in sides])


def conditions(node: Node, features: list[str]) -> tuple[str, str]:
    name = features[node["column"] or 0]
    if name.startswith(WORD_PREFIX):
        return f"without {shown(name)}", f"with {shown(name)}"
    return f"{name} <= {node['cut']:.6g}", f"{name} > {node['cut']:.6g}"


def shown(feature: str) -> str:
    return f'"{feature.removeprefix(WORD_PREFIX)}"' if feature.startswith(WORD_PREFIX) else feature
