"""What a learner is, and the register of their names."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from numpy.random import Generator

from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.questions import Pool, Question
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.model import Model

DEFAULT_LEARNER = "bayes"


class Learned(NamedTuple):
    model: Model
    intervals: Floats | None = None  # [measure]: the ends of the weight's 90% interval
    note: str = ""  # what the learner chose, for the model's reason
    solved_count: int = 0  # the number of solved cases that the model learned from


class Asked(NamedTuple):
    question: Question | None  # None if no new question is left
    learned: Learned
    settled: float


class Learner:
    """Turns feedback into a model. The same training set always gives the same model."""

    def fit(self, training_set: TrainingSet) -> Learned:
        raise NotImplementedError

    def for_folds(self, model: Model) -> "Learner":
        """Returns the learner to run in each fold when its `model` is cross-validated."""
        return self

    def warm_up(self, training_set: TrainingSet) -> None:
        """Runs the learner's kernels, if any, so that the first training need not compile them."""

    def ask(self, training_set: TrainingSet, pool: Pool, random: Generator) -> Asked:
        """Chooses the next question. Unless a learner overrides this, the default learner asks."""
        return learner_named(DEFAULT_LEARNER).ask(training_set, pool, random)


class Registration(NamedTuple):
    name: str
    description: str  # one line, which users see where they choose a learner
    learner: Learner
    position: int = 100  # orders lists of learners; equal positions are sorted by name
    # How the learner uses solved cases. With "pairs", pairs of solved cases stand in for feedback.
    # With "base model", a model is fitted to the solved cases first, and the learner refines that
    # model with the feedback.
    solved_cases: Literal["pairs", "base model"] | None = None
    compared: bool = True  # whether `compare_learners` tries the learner on feedback
    # Whether `compare_learners` scores its predictions of solutions.
    compared_by_error: bool = False
    monotone_kind: str = ""  # set to the kind of the learner's models if `auto` may choose it

    @property
    def has_base_model(self) -> bool:
        return self.solved_cases == "base model"


_REGISTER: dict[str, Registration] = {}

_L = TypeVar("_L", bound=type[Learner])


def register(registration: Registration) -> None:
    _REGISTER[registration.name] = registration


def learner(name: str, description: str, **options: Any) -> Callable[[_L], _L]:
    """Registers a class. The options are the further fields of `Registration`."""

    def decorate(cls: _L) -> _L:
        register(Registration(name, description, cls(), **options))
        return cls

    return decorate


def registrations() -> list[Registration]:
    return sorted(_REGISTER.values(), key=lambda each: (each.position, each.name))


def learner_named(name: str) -> Learner:
    return registration_of(name).learner


def registration_of(name: str) -> Registration:
    if name not in _REGISTER:
        names = [each.name for each in registrations()]
        hint = suggest(name, names) or f" The learners are {', '.join(names)}."
        raise InvalidArgument(f"There is no learner {show(name)}.{hint}", "learner")
    return _REGISTER[name]
