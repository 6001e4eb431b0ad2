"""The names of the learners. A learner's module is imported only when it is used."""

from dataclasses import asdict, fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from isoup.learners.errors import UserError
from isoup.learners.settings import ModelSettings

if TYPE_CHECKING:
    from isoup.learners.contract import Foreign, Learner
    from isoup.learners.dense import DenseLearner

LEARNERS = {
    "isoup": "isoup.learners.default:Isoup",
    "isoup-rt": "isoup.learners.trees:RegressionTree",
    "isoup-mt": "isoup.learners.trees:ModelTree",
    "bag-rt": "isoup.learners.ensembles.bagging:RegressionTreeBag",
    "bag-mt": "isoup.learners.ensembles.bagging:ModelTreeBag",
    "htps": "isoup.learners.pruned_sets:Htps",
    "adwin-htps": "isoup.learners.ensembles.adwin_bagging:AdwinHtps",
    "brknn": "isoup.learners.neighbours:BrKnn",
    "mlcnn-h": "isoup.learners.neighbours:MlcnnH",
    "mlcnn-j": "isoup.learners.neighbours:MlcnnJ",
    "mlcnn-l": "isoup.learners.neighbours:MlcnnL",
    "mlcnn-br": "isoup.learners.neighbours:MlcnnBr",
    "mlib2-h": "isoup.learners.neighbours:Mlib2H",
    "mlib2-j": "isoup.learners.neighbours:Mlib2J",
    "mlib2-l": "isoup.learners.neighbours:Mlib2L",
    "mlib2-br": "isoup.learners.neighbours:Mlib2Br",
    "nbmlc": "isoup.learners.bayes:Nbmlc",
    "ca-wnb": "isoup.learners.bayes:CaWnb",
}


def is_foreign(name: str) -> bool:
    """Whether `name` is a `package.module:Class` to import."""
    return ":" in name


def create(settings: ModelSettings) -> "Learner | DenseLearner | Foreign":
    """A learner that has learnt nothing yet."""
    if is_foreign(settings.learner):
        from isoup.learners.foreign.loading import adapt

        return adapt(settings)
    kind = built_in(settings)
    return kind(parse_parameters(kind.Parameters, settings), settings)


def resolved_parameters(settings: ModelSettings) -> dict[str, Any]:
    """As JSON values, and for a built-in learner with every default."""
    if is_foreign(settings.learner):
        from isoup.learners.foreign.loading import argument

        return {key: argument(value) for key, value in settings.parameters.items()}
    return asdict(parse_parameters(built_in(settings).Parameters, settings))


def built_in(settings: ModelSettings) -> "type[Learner | DenseLearner]":
    if settings.learner not in LEARNERS:
        raise UserError(f"unknown learner {settings.learner!r}; choose from {', '.join(LEARNERS)}")
    kind = resolve_name(LEARNERS[settings.learner])
    if settings.task not in kind.tasks:
        raise UserError(f"{settings.learner} cannot do {settings.task}; try --learner isoup-mt")
    return kind


def parse_parameters(group: type, settings: ModelSettings) -> Any:
    """The dataclass `group`, filled from the settings' parameters, which may still be text."""
    if settings.parameters.items() <= asdict(group()).items():  # which spares importing pydantic
        return group()
    from pydantic import TypeAdapter, ValidationError

    known = [field.name for field in fields(group)]
    for key in settings.parameters:
        if key not in known:
            choices = ", ".join([*known, "max_mb"])
            raise UserError(f"{settings.learner} has no parameter {key!r}; it has {choices}")
    try:
        return TypeAdapter(group).validate_python(settings.parameters)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0] if first["loc"] else settings.learner
        raise UserError(f"--set {name}={first['input']}: {first['msg']}") from None
