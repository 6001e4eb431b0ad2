"""BRkNN, and prototype selection for it.

"Prototype Selection for Multilabel Instance-Based Learning" keeps a row if its labels differ from
its nearest prototype's: by a Hamming distance above the label density (H), a Jaccard distance above
`jaccard` (J), a Levenshtein distance above half the cardinality (L), or label by label (BR). MLIB2 looks
at each row once, so it is incremental. MLCNN repeats until no row is added, so a stream refits it.
"""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from isoup.learners.neighbours import rules
from isoup.learners.neighbours.classifier import BrKnn, Parameters
from isoup.learners.refit import Refit, RefitParameters


@dataclass(frozen=True)
class JaccardParameters(Parameters):
    jaccard: Annotated[float, Interval(ge=0, le=1)] = 0.5


@dataclass(frozen=True)
class CnnParameters(RefitParameters, Parameters):
    pass


@dataclass(frozen=True)
class JaccardCnnParameters(RefitParameters, JaccardParameters):
    pass


class Mlib2H(BrKnn):
    kind = rules.HAMMING


class Mlib2J(BrKnn):
    Parameters = JaccardParameters
    kind = rules.JACCARD


class Mlib2L(BrKnn):
    kind = rules.LEVENSHTEIN


class Mlib2Br(BrKnn):
    kind = rules.BINARY_RELEVANCE


def repeated(one_pass: type[BrKnn]) -> type[BrKnn]:
    return type(f"Repeated{one_pass.__name__}", (one_pass,), {"repeat": True})


class MlcnnH(Refit):
    Parameters = CnnParameters
    method = repeated(Mlib2H)


class MlcnnJ(Refit):
    Parameters = JaccardCnnParameters
    method = repeated(Mlib2J)


class MlcnnL(Refit):
    Parameters = CnnParameters
    method = repeated(Mlib2L)


class MlcnnBr(Refit):
    Parameters = CnnParameters
    method = repeated(Mlib2Br)
