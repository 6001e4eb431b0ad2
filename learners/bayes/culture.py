"""A cultural algorithm that maximises a fitness over the unit cube."""

from collections.abc import Callable

import numpy as np

from isoup.learners.bayes.densities import Numbers

Fitness = Callable[[Numbers], Numbers]  # of each row of genes; at most 1
SHORTEST_STEP = 0.05  # or the search would stop for good once the elite agree on a gene


class Beliefs:
    """Situational knowledge is the best individual so far; normative, a promising interval for each gene."""

    def __init__(self, genes: int) -> None:
        self.exemplar, self.best = np.zeros(genes), -np.inf
        self.lower, self.lower_fitness = np.zeros(genes), np.full(genes, -np.inf)
        self.upper, self.upper_fitness = np.ones(genes), np.full(genes, -np.inf)

    def accept(self, elite: Numbers, fitness: Numbers) -> None:
        """Equations 7 and 8: a bound moves out to take in the elite, and in only for a fitter one."""
        if fitness.max() > self.best:
            self.exemplar, self.best = elite[fitness.argmax()], fitness.max()
        for sign, bound, reached in (
            (1, self.lower, self.lower_fitness),
            (-1, self.upper, self.upper_fitness),
        ):
            outermost = (sign * elite).argmin(axis=0)
            genes = elite[outermost, np.arange(len(bound))]
            moves = (sign * genes <= sign * bound) | (fitness[outermost] > reached)
            bound[moves], reached[moves] = genes[moves], fitness[outermost][moves]

    def influence(self, population: Numbers, random: np.random.Generator) -> Numbers:
        """Equation 10: each gene steps towards the exemplar's, by a length that follows its interval."""
        steps = np.maximum(self.upper - self.lower, SHORTEST_STEP) * random.standard_normal(population.shape)
        towards = np.sign(self.exemplar - population)
        return np.clip(population + np.where(towards == 0, steps, towards * abs(steps)), 0, 1)


def evolve(
    measure: Fitness, population: Numbers, generations: int, acceptance: float, random: np.random.Generator
) -> Numbers:
    """The last generation, fittest first. A child replaces its parent only if it is fitter (equation 11)."""
    beliefs, fitness = Beliefs(population.shape[1]), measure(population)
    accepted = max(round(acceptance * len(population)), 1)
    for _ in range(generations):
        elite = np.argsort(-fitness, kind="stable")[:accepted]
        if fitness[elite[-1]] == 1:
            break
        beliefs.accept(population[elite], fitness[elite])
        children = beliefs.influence(population, random)
        theirs = measure(children)
        population = np.where((theirs > fitness)[:, None], children, population)
        fitness = np.maximum(theirs, fitness)
    return population[np.argsort(-fitness, kind="stable")]
