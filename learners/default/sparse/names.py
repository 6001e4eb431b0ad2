"""How well a text matches each label's name and description: by shared 4-grams, and by embedding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import kernel, subroutine, unsigned
from isoup.learners.contract import EMBEDDING, GRAM, Features
from isoup.learners.default.sparse.weights import NEAR
from isoup.learners.trees.lanes import BLOCK, LANES, add, load, store
from isoup.learners.trees.tables import Array, Tables, index, plain, table, within

NAME, DESCRIPTION = range(2)
MOST_MENTIONS = 128  # of a term; one that more labels share says too little to be worth the time

TABLES = {
    # A column's mentions are a chain of links, each to an earlier one. Link 0 ends a chain.
    "mentions": table("columns", last=index("links"), count="u2", dimension=index("dimensions", "u2")),
    "links": table(
        "links", earlier=index("links"), label=index("labels"), share="f4", part=within("u1", 0, DESCRIPTION)
    ),
    "spans": table("labels", start="u4", stop="u4"),  # of a label's links
    "vectors": table("dimensions", "embedded", value=BLOCK),  # of the near labels; dimension 0 is zeros
    "matches": table("labels", shares=("f4", 2), listed="?", saved=False),
    "matched": plain("u4", "labels", saved=False),
    "leads": plain("f4", "labels", saved=False),  # all the matches as one number, to choose candidates by
    "cosines": plain("f4", "labels", saved=False),
}


class Names(NamedTuple):
    mentions: Array
    links: Array
    spans: Array
    vectors: Array
    matches: Array
    matched: Array
    leads: Array
    cosines: Array


def name_labels(tables: Tables, labels: NDArray[np.int32], names: Features, descriptions: Features) -> None:
    tables.ensure("links", tables.sizes["links"] + len(names.indices) + len(descriptions.indices))
    tables.sizes["links"] = _link(*tables.groups(Names), labels, names, descriptions, tables.sizes["links"])
    if (names.kinds[names.indices] == EMBEDDING).any():
        _embed(tables, labels, names, descriptions)


def _embed(tables: Tables, labels: NDArray[np.int32], names: Features, descriptions: Features) -> None:
    """A label's vector lies midway between those of its name and its description."""
    (columns,) = np.nonzero(names.kinds == EMBEDDING)
    dimensions = tables["mentions"]["dimension"]
    new = columns[dimensions[columns] == 0]
    dimensions[new] = tables.sizes["dimensions"] + np.arange(len(new))
    tables.resize("dimensions", tables.sizes["dimensions"] + len(new))
    tables.resize("embedded", min(tables.sizes["labels"], NEAR) // LANES)
    for row in np.flatnonzero(labels < NEAR):
        vector = np.zeros(tables.sizes["dimensions"])
        for texts in names, descriptions:
            cells = slice(*texts.indptr[row : row + 2])
            vector[dimensions[texts.indices[cells]]] += texts.values[cells]
        vector[0] = 0
        tables["vectors"]["value"][:, *divmod(labels[row], LANES)] = vector / (np.linalg.norm(vector) + 1e-9)


@kernel
def _link(known: Names, labels: Array, names: Features, descriptions: Features, used: int) -> int:
    """The 4-grams of a name share a total of one between them."""
    for row, label in enumerate(labels):
        span = known.spans[label]
        for link in known.links[span.start : span.stop]:
            link.share = 0
        span.start = used
        for part in range(2):
            texts = descriptions if part == DESCRIPTION else names
            first, terms = used, 0.0
            for column in texts.indices[texts.indptr[row] : texts.indptr[row + 1]]:
                if texts.kinds[column] != GRAM:
                    continue
                mention, link = known.mentions[column], known.links[used]
                terms += 1.0 if mention.count < MOST_MENTIONS else 0.5
                if mention.count < MOST_MENTIONS:
                    link.earlier, link.label, link.part = mention.last, label, part
                    mention.last, mention.count, used = used, mention.count + 1, used + 1
            for link in known.links[first:used]:
                link.share = 1 if part == DESCRIPTION else 1 / terms
        span.stop = used
    return used


@subroutine
def match(known: Names, features: Features, row: int) -> int:
    """Fill `matches` and `cosines`, and list the labels that share a term with the row as `matched`."""
    count, blocks = 0, known.vectors.shape[1]
    for block in range(blocks):
        store(known.cosines[block * LANES :], 0.0)
    for position in range(unsigned(features.indptr[row]), unsigned(features.indptr[row + 1])):
        mention = known.mentions[np.uint32(features.indices[position])]
        for block in range(blocks if mention.dimension else 0):
            vector = load(known.vectors[mention.dimension, block].value)
            add(known.cosines[block * LANES :], vector * features.values[position])
        at = mention.last
        while at:
            link = known.links[at]
            found, at = known.matches[link.label], link.earlier
            found.shares[link.part] += link.share / mention.count if link.part == DESCRIPTION else link.share
            if not found.listed:
                found.listed, known.matched[count] = True, link.label
                count += 1
    for label in range(blocks * LANES):
        known.leads[label] = known.cosines[label]
    for label in known.matched[:count]:
        shares = known.matches[label].shares
        known.leads[label] += shares[NAME] * shares[NAME] + 0.1 * shares[DESCRIPTION]
    return count


@subroutine
def unmatch(known: Names, matched: Array) -> None:
    for label in matched:
        found = known.matches[label]
        found.shares[NAME] = found.shares[DESCRIPTION] = 0
        found.listed, known.leads[label] = False, 0
