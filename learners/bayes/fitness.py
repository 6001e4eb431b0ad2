"""The fitness of many feature weightings at once, as one matrix product.

The evidence does not depend on the weights, so it is worked out once. Evidence and genes are rounded to
integers small enough for single precision to sum exactly, so every machine finds the same weights.
"""

import numpy as np
from numpy.typing import NDArray

from isoup.learners.bayes.densities import Numbers, Statistics, weigh
from isoup.learners.bayes.naive import Sums, prior
from isoup.learners.compiling import compiled
from isoup.learners.dense import DenseBatch

GENE_STEPS = 255
EVIDENCE_STEPS = 60_000  # for the sum of a cell's magnitudes; times GENE_STEPS it stays below 2**24
# Of a cell: the worth of one step of its evidence, its prior log odds, and its row's weight.
UNIT, PRIOR, WEIGHT = range(3)


class Cells:
    """The known (row, label) pairs of some training rows, with the evidence of each gene's columns.

    `genes` gives each column's gene. The last gene may be shared; the others have one column each.
    With `leave_out`, a row is judged as if it had not been learnt, but for its zeros under the last gene.
    """

    def __init__(
        self,
        statistics: Statistics,
        sums: Sums,
        batch: DenseBatch,
        rows: NDArray[np.int64],
        genes: NDArray[np.int64],
        leave_out: bool,
    ) -> None:
        cells = np.count_nonzero(~np.isnan(batch.targets[rows]))
        self.evidence = np.empty((cells, genes.max() + 1), np.float32)
        self.details = np.empty((cells, 3))
        gather(statistics, sums, batch, rows, genes, leave_out, self.evidence, self.details)
        self.products = np.empty((cells, 0), np.float32)

    def fitness(self, weights: Numbers, smooth: bool) -> Numbers:
        """The Hamming score of each row of `weights` (equation 9), or if `smooth` 1 less its Brier score."""
        steps = np.maximum(weights.max(axis=1), 1e-300) / GENE_STEPS
        if self.products.shape[1] != len(weights):
            self.products = np.empty((len(self.evidence), len(weights)), np.float32)
        np.matmul(self.evidence, np.rint(weights.T / steps).astype(np.float32), out=self.products)
        return (
            1
            - errors(self.products, steps.astype(np.float32), self.details, smooth)
            / self.details[:, WEIGHT].sum()
        )


@compiled
def errors(
    products: NDArray[np.float32], steps: NDArray[np.float32], details: Numbers, smooth: bool
) -> Numbers:
    """In the Brier score an algebraic curve with the logistic's slope stands in for it, as it vectorises."""
    total, half, one = np.zeros(len(steps)), np.float32(0.5), np.float32(1)
    for cell in range(len(products)):
        unit, odds = np.float32(details[cell, UNIT]), np.float32(details[cell, PRIOR])
        weight, sums = details[cell, WEIGHT], products[cell]
        for individual in range(len(steps)):
            margin = half * (sums[individual] * steps[individual] * unit + odds)
            miss = half - half * margin / np.sqrt(one + margin * margin)
            total[individual] += weight * (miss * miss if smooth else np.float32(margin <= 0))
    return total


@compiled
def gather(
    statistics: Statistics,
    sums: Sums,
    batch: DenseBatch,
    rows: NDArray[np.int64],
    genes: NDArray[np.int64],
    leave_out: bool,
    evidence: NDArray[np.float32],
    details: Numbers,
) -> None:
    """Fill the last two arrays. Signs are turned so that a positive sum is a right answer."""
    labels, shared = batch.targets.shape[1], evidence.shape[1] - 1
    own, one, by_gene = np.zeros((2, labels)), np.empty(labels), np.empty((shared + 1, labels))
    columns, values, shared_absent = np.empty(shared, np.int32), np.empty(shared), np.zeros(labels)
    for column, gene in enumerate(genes):
        if gene < shared:
            columns[gene] = column
        else:
            for label in range(labels):
                shared_absent[label] += sums.absent[column, label]
    cell = 0
    for row in rows:
        values.fill(0)
        for label in range(labels):
            by_gene[shared, label] = shared_absent[label]
            for side in range(2):
                own[side, label] = batch.weights[row] * (leave_out and batch.targets[row, label] == side)
        for at in range(batch.indptr[row], batch.indptr[row + 1]):
            column = batch.indices[at]
            if genes[column] < shared:
                values[genes[column]] = batch.values[at]
                continue
            weigh(statistics, column, batch.values[at], own, one)
            for label in range(labels):
                by_gene[shared, label] += one[label] - sums.absent[column, label]
        for gene in range(shared):
            weigh(statistics, columns[gene], values[gene], own, by_gene[gene])
        for label in range(labels):
            if not np.isnan(batch.targets[row, label]):
                sign = 2.0 * batch.targets[row, label] - 1
                details[cell, UNIT] = round_off(by_gene[:, label], sign, evidence[cell])
                details[cell, PRIOR] = sign * prior(statistics.totals, own, label)
                details[cell, WEIGHT] = batch.weights[row]
                cell += 1


@compiled
def round_off(exact: Numbers, sign: float, out: NDArray[np.float32]) -> float:
    """Write `exact` to `out` in whole units, and return the unit."""
    magnitude = 1e-9
    for value in exact:
        magnitude += abs(value)
    factor = sign * EVIDENCE_STEPS / magnitude
    for gene, value in enumerate(exact):
        out[gene] = np.rint(value * factor)
    return magnitude / EVIDENCE_STEPS
