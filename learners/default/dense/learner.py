"""An iSOUP-Tree with logistic models at its root and in its leaves, blended with neighbours and counts."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Le

from isoup.learners.compiling import kernel, subroutine
from isoup.learners.contract import FOLLOWS, LEARN, ONE_SIDED, REPLACES, State
from isoup.learners.default import blend
from isoup.learners.default.blend import Blend, blended, learn_blend
from isoup.learners.default.dense import bayes, inputs, neighbours
from isoup.learners.default.dense.bayes import Counts, count
from isoup.learners.default.dense.inputs import Inputs, select, weigh
from isoup.learners.default.dense.logistic import NEGLIGIBLE, Prior, forecast, update
from isoup.learners.default.dense.neighbours import Memory, find_nearest, remember, window_size
from isoup.learners.default.dense.opinions import (
    OPINIONS,
    SPREAD,
    START,
    Models,
    forecast_all,
    give_opinions,
    out_of_order,
    update_all,
    update_rates,
)
from isoup.learners.default.dense.opinions import TABLES as MODEL_TABLES
from isoup.learners.dense import DenseBatch
from isoup.learners.settings import ModelSettings
from isoup.learners.storage.checks import require
from isoup.learners.trees.columns import Columns, close_row, open_row
from isoup.learners.trees.forest import Forest, can_take, descend, watch_loss
from isoup.learners.trees.lanes import LANES, fill, load, read_block, sigmoid, store, where, write_block
from isoup.learners.trees.learner import Share, TreeLearner, TreeParameters
from isoup.learners.trees.pairs import find_pairs, send_for_pairs
from isoup.learners.trees.sums import add_to_sums, stage
from isoup.learners.trees.tables import Array
from isoup.learners.trees.targets import observe_targets, update_mean

PLAIN = Prior(variance=20.0, bias_variance=10.0, tail=0.0, doubt=0.0)
WINDOW_SHARE = 0.25  # of the budget, at most


@dataclass(frozen=True)
class IsoupParameters(TreeParameters):
    tie: Share = 0.1
    neighbours: Annotated[int, Ge(0), Le(100_000)] = 2048  # the recent rows searched for similar ones
    leaf_price: Annotated[float, Ge(0), Le(1e9)] = 0.2  # rows' loss that a split must save, for each leaf
    rehearsals: Annotated[float, Ge(0), Le(1000)] = 16  # earlier texts studied with each of the first
    plain: bool = False  # nothing but one logistic model for each label


class DenseModels(TreeLearner):
    """Scores lessons too, for the sparse models to learn from."""

    Parameters: ClassVar[type] = IsoupParameters
    layout = (
        TreeLearner.layout | MODEL_TABLES | inputs.TABLES | neighbours.TABLES | bayes.TABLES | blend.TABLES
    )

    def __init__(self, parameters: IsoupParameters, settings: ModelSettings, share: float) -> None:
        self.tree_share = share
        super().__init__(parameters, settings)

    def _add_labels(self, count: int) -> None:
        """No lesson so far had the new labels, so they start as rare, not as of unknown rate."""
        tables, new = self.tables, np.divmod(np.arange(self.labels, count), LANES)
        lessons = float(tables["targets"]["count"].max(initial=0))
        super()._add_labels(count)
        if lessons:
            tables["targets"]["count"][new] = lessons
            tables["means"]["count"][:, *new] = tables["means"]["count"].max((1, 2))[:, None]
            for name, undamped in ("bold_bias", 2.5), ("cautious_bias", 1.5):
                tables[name]["mean"][new] = -undamped * log(1 + lessons)
                tables[name]["certainty"][new] = 0.7 * lessons / (10 + lessons)

    def state(self) -> State:
        """Without the last forecasts, which a question changes."""
        return {
            key: each for key, each in super().state().items() if not key.endswith((".logit", ".damping"))
        }

    def _check(self) -> None:
        super()._check()
        sizes = self.tables.sizes
        require(
            (sizes["opinions"], sizes["buckets"]) == (len(OPINIONS), neighbours.BUCKETS)
            and sizes["window"] % neighbours.GROUP
            == self.tables["cursor"]["filled"][0] % neighbours.GROUP
            == 0,
            "the neighbours or the opinions have the wrong size",
        )

    def _ready(self) -> None:
        super()._ready()
        self.tables["rules"][["leaf_price", "errors"]] = self.parameters.leaf_price, True
        self.tables["trust"]["start"], self.tables["trust"]["ridge"] = START, SPREAD**-2

    def _sizes(self, blocks: int) -> dict[str, int]:
        wanted = self.parameters.neighbours if blocks and not self.parameters.plain else 0
        window = window_size(wanted, blocks, int(WINDOW_SHARE * self.budget))
        return {"window": window, "blocks": blocks, "opinions": len(OPINIONS), "buckets": neighbours.BUCKETS}

    def _run(self, batch: DenseBatch, scores: Array, start: int) -> int:
        tables = self.tables
        if self.parameters.plain:
            return tables.call(run_plain, *tables.groups(Columns, Models), batch, scores)
        parts = tables.groups(Forest, Columns, Inputs, Models, Memory, Counts, Blend)
        return tables.call(run_blended, *parts, batch, scores, start)

    def _column_weights(self, block: int, lane: int) -> Array:
        """Those at the root."""
        return self.tables["bold" if self.parameters.plain else "cautious"]["mean"][:, block, lane]

    def _forget(self, leaf: int, share: float) -> None:
        """The bold model starts again and the cautious one merely loosens; the blend sees which was right."""
        super()._forget(leaf, share)
        tables = self.tables
        tables["local"][tables["pairs"]["leaf"] == leaf] = 0
        tables["local_bias"][leaf] = 0
        stale = [tables[name]["certainty"] for name in ("bold", "bold_bias", "cautious", "cautious_bias")]
        stale += [
            tables["bold"]["mean"],
            tables["targets"]["count"],
            tables["column_mass"],
            tables["total_mass"],
        ]
        for array in stale:
            array *= np.float32(1 - share)
        tables["curvature"][...] *= 1 - 0.9 * share


@kernel
def run_blended(
    forest: Forest,
    columns: Columns,
    inputs: Inputs,
    models: Models,
    memory: Memory,
    counts: Counts,
    blend: Blend,
    batch: DenseBatch,
    scores: Array,
    start: int,
) -> int:
    """Writes `scores`, and learns into the tables."""
    for row in range(start, len(scores)):
        if not can_take(forest, columns, batch, row):
            return row
        entries, mode = columns.entries[: open_row(columns, batch, row)], batch.modes[row]
        targets, weight = batch.targets[row], batch.weights[row] if mode & LEARN else 0.0
        leaf = descend(forest.nodes, forest.trees[0].root, columns.values, weight)
        send_for_pairs(forest, leaf, entries, models.local, weight > 0)
        known = _known_first(columns, entries)
        for whole in range(1 + (weight > 0 and known < len(entries))):  # as a question, and then as a lesson
            seen = entries if whole else entries[:known]
            length, queries = weigh(columns, seen, models.cautious, scores.shape[1])
            # Inputs have about unit length, longer rows keeping some of their advantage.
            per_input = 1 / sqrt(sqrt(length * max(models.stream[0].length, 0.1 * length)))
            common, telling = select(inputs, columns, seen, per_input, queries)
            find_pairs(forest, leaf, common)
            local = common[: len(common) if forest.nodes[leaf].parent else 0]  # a lone leaf adds nothing
            forecast_all(models, leaf, seen, local)
            if not whole:
                find_nearest(memory, telling)
                follows = mode & FOLLOWS != 0
                give_opinions(
                    forest, models, memory, counts, leaf, telling, follows, scores[row], blend.opinions
                )
        for block, opinions in enumerate(blend.opinions):
            margin = blended(blend, block)
            margin = margin if mode & FOLLOWS else out_of_order(models, opinions, margin)
            write_block(scores[row], block, sigmoid(margin))

        if weight > 0:
            rows = columns.census[0].rows
            models.stream[0].length += (length - models.stream[0].length) / (rows + 1)
            update_rates(models, forest.targets, targets)
            update_all(models, leaf, entries, local, targets, weight)
            count(counts, telling, models.truth, weight)
            _remember(memory, models, telling, targets)
            _grow(forest, models, leaf, common, targets, weight)
            if not mode & (REPLACES | ONE_SIDED):  # a row seen before, or a guess, tests no opinion
                loss = learn_blend(blend, targets, weight, rows) if rows else 0.0
                watch_loss(forest, forest.trees[0], leaf, loss)
        close_row(columns, entries, weight > 0)
    return len(scores)


@subroutine
def _known_first(columns: Columns, entries: Array) -> int:
    """Bring the entries whose columns a lesson has had to the front, in their order, and count them."""
    known = 0
    for place, entry in enumerate(entries):
        if columns.moments[entry.column].seen:
            if known < place:
                other = entries[known]
                entry.column, other.column = other.column, entry.column
                entry.value, other.value = other.value, entry.value
                entry.scaled, other.scaled = other.scaled, entry.scaled
            known += 1
    return known


@subroutine
def _remember(memory: Memory, models: Models, entries: Array, targets: Array) -> None:
    if len(memory.remembered):
        for block, kept in enumerate(memory.remembered[remember(memory, entries)]):
            truth, target = load(models.truth[block].value), read_block(targets, block)
            error = truth - sigmoid(load(models.bold_bias[block].logit))
            store(kept.target, truth)
            store(kept.error, where(target == target, error, 0.0))


@subroutine
def _grow(forest: Forest, models: Models, leaf: int, entries: Array, targets: Array, weight: float) -> None:
    """The tree splits on the models' errors, not on the labels: what a weight explains needs no branch."""
    observe_targets(forest, targets, weight)
    blocks = 0
    for block in range(len(forest.work)):
        target = read_block(targets, block)
        update_mean(forest.means[leaf, block], target, weight)
        logits = load(models.cautious_bias[block].logit) + load(models.local_bias[leaf, block].logit)
        errors = where(target == target, (target - sigmoid(0.5 * logits)) * weight, 0.0)
        blocks += stage(forest.work[blocks], block, errors, NEGLIGIBLE * weight)
    add_to_sums(forest, forest.trees[0], leaf, entries, forest.work[:blocks], weight)


@kernel
def run_plain(columns: Columns, models: Models, batch: DenseBatch, scores: Array) -> int:
    """Logistic regression alone, on rows of unit length: the baseline that the rest has to beat."""
    for row in range(len(scores)):
        entries = columns.entries[: open_row(columns, batch, row)]
        weight = batch.weights[row] if batch.modes[row] & LEARN else 0.0
        known = _known_first(columns, entries)
        for whole in range(1 + (weight > 0 and known < len(entries))):
            seen, length = entries if whole else entries[:known], 1e-12
            for entry in seen:
                length += entry.scaled * entry.scaled
            for entry in seen:
                entry.input = entry.scaled / sqrt(length)
            for block, bias in enumerate(models.bold_bias):
                margin = forecast(models.bold, bias, PLAIN, seen, block, fill(0.0))
                if not whole:
                    write_block(scores[row], block, sigmoid(margin))
        for block, bias in enumerate(models.bold_bias[: len(models.bold_bias) if weight > 0 else 0]):
            update(models.bold, bias, PLAIN, entries, block, read_block(batch.targets[row], block), weight)
        close_row(columns, entries, weight > 0)
    return len(scores)
