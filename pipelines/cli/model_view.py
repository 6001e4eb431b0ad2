"""A model in words: its settings, its tree and each label's strongest features."""

from collections.abc import Iterator

from learners.description import Description, Leaf, Split
from learners.model import Model
from learners.vocabulary import WORD

LEAF_LABELS = 3


def lines(model: Model, top: int, depth: int) -> Iterator[str]:
    labels, features = list(model.labels), list(model.vocabulary)
    yield f"{model.settings.options} --threshold {model.settings.threshold}"
    yield f"{len(labels):,} labels, {len(features):,} features, {model.nbytes / 1e6:.2f} MB"
    if not hasattr(model.learner, "describe") or not labels:
        yield f"Labels: {', '.join(labels)}"
        return
    description: Description = model.learner.describe(top)
    yield from ("", "Tree")
    yield from branches(description.tree, "  all", 1, depth, labels, features)
    yield from ("", "Strongest features")
    for label, strongest in zip(labels, description.strongest, strict=True):
        weights = (f"{shown(features[column])} {weight:+.3g}" for column, weight in strongest)
        yield f"  {label}: {', '.join(weights) or 'none yet'}"


def branches(
    node: Leaf | Split, title: str, level: int, depth: int, labels: list[str], features: list[str]
) -> Iterator[str]:
    if isinstance(node, Leaf):
        best = sorted(zip(node.means, labels, strict=False), reverse=True)[:LEAF_LABELS]
        means = ", ".join(f"{label} {mean:.3g}" for mean, label in best)
        yield f"{title}: {node.examples:,.0f} examples; {means}"
    elif level > depth:
        yield f"{title}: {leaves(node):,} leaves; --depth shows more"
    else:
        yield title
        name = features[node.column] if node.column >= 0 else "(forgotten)"
        tests = f"{name} <= {node.cut:.6g}", f"{name} > {node.cut:.6g}"
        if name.startswith(WORD):
            tests = f"without {shown(name)}", f"with {shown(name)}"
        for child, test in zip((node.low, node.high), tests, strict=True):
            yield from branches(child, "  " * (level + 1) + test, level + 1, depth, labels, features)


def leaves(node: Leaf | Split) -> int:
    return 1 if isinstance(node, Leaf) else leaves(node.low) + leaves(node.high)


def shown(feature: str) -> str:
    return f'"{feature.removeprefix(WORD)}"' if feature.startswith(WORD) else feature
