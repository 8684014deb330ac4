"""scikit-learn estimators that take mixed DataFrames with missing values as they are."""

from likewise._extras import require

require("sklearn", "sklearn", "pandas")

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn import base
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from likewise._client import CaseBase
from likewise._errors import FailedPrecondition, InvalidArgument
from likewise._held_cases import HeldCases
from likewise._hits import Result
from likewise._reuse import Prediction
from likewise._rows import label
from likewise._values import Values

__all__ = ["LikewiseClassifier", "LikewiseRegressor", "NeighborsTransformer"]

_ID, _SOLUTION = "likewise_row", "likewise_target"
_QUERIES_A_CALL = 5000
_DEFAULT_K = 10
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_SHUFFLED_CELLS, _SHUFFLED_ROWS = 10_000, (50, 500)
_MOST_CLASSES = 20  # a transformer takes a target with more distinct numbers for a quantity

# Feature importances are computed when first asked for. They are cached here, since scikit-learn
# does not allow reading an attribute to change an estimator.
_importances: WeakKeyDictionary[HeldCases, Any] = WeakKeyDictionary()


class _Estimator(base.BaseEstimator):
    learner: str | None
    schema: Values | None
    n_neighbors: int | None

    _parameter_constraints: dict[str, Any] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "learner": [str, None],
        "schema": [dict, None],
    }

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        learner: str | None = "solutions",
        schema: Values | None = None,
    ) -> None:
        self.n_neighbors, self.learner, self.schema = n_neighbors, learner, schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def case_base_(self) -> CaseBase:
        """The training rows under the learned model, for explanations. An id is a row's place."""
        check_is_fitted(self)
        return self._held.case_base

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest training rows, and their places.

        Without X, those of each training row, which is then not its own neighbour.
        """
        cases, available = self.case_base_, self.n_samples_fit_ - (X is None)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = min(cases.model().k or _DEFAULT_K, available) if k is None else k
        if not 1 <= k <= available:
            raise ValueError(
                f"n_neighbors is {k}, but must be from 1 to n_samples_fit = {available}."
            )
        rows = self._held.rows[self._names] if X is None else self._frame(X)
        found = self._neighbours(rows, k + (X is None), None)
        if X is None:
            found = [[hit for hit in hits if hit[0] != row][:k] for row, hits in enumerate(found)]
        places, distances = np.array(found).transpose(2, 0, 1)
        return (distances, places.astype(np.intp)) if return_distance else places.astype(np.intp)

    def _learn(
        self, rows: pd.DataFrame, target: Any = None, kind: str = "", name: Any = None
    ) -> Self:
        """`kind` and `name` describe the target. With too few rows, no model is trained."""
        self._validate_params()
        given = dict(self.schema or {})
        schema = _schema_for(given, rows)
        rows = rows.assign(**{_ID: np.arange(len(rows))})
        if target is not None:
            check_consistent_length(rows, target)
            if given.get("solution") in self._names:
                raise ValueError(f"X has the solution, {given['solution']!r}. Give it as y alone.")
            is_free = isinstance(name, str) and name.isidentifier() and name not in [*rows, "id"]
            rows[solution := given.get("solution") or (name if is_free else _SOLUTION)] = target
            schema |= {"solution": solution, "attributes": schema["attributes"] | {solution: kind}}
        held = HeldCases(rows, schema)
        with _as_value_errors():
            cases = held.case_base
            # A feature that looks like an identifier is compared once it has a measure.
            if left_out := [
                n for n in cases.schema().get("ignore", ()) if n not in schema["ignore"]
            ]:
                cases.update_schema({"measures": {name: {} for name in left_out}})
            if target is not None and self.learner:
                with suppress(FailedPrecondition):
                    cases.train(self.learner)
        held.schema = cases.export_model()
        self.model_ = _with_id(held.schema, given.get("id"))
        self._held, self.n_samples_fit_ = held, len(rows)
        self._weights: Counter[str] = Counter()  # of the columns that are compared
        self._reads: list[list[str]] = []  # the columns of each measure
        for name, measure in self.model_["measures"].items():
            self._reads.append(read := measure.get("attributes", [measure.get("attribute", name)]))
            self._weights.update(dict.fromkeys(read, measure["weight"] / len(read)))
        return self

    def _learn_classes(self, rows: pd.DataFrame, target: Any, name: Any) -> Self:
        """Fits to class labels. The model keeps them, so it suits a case base that has them."""
        classes, places = np.unique(target, return_inverse=True)
        is_boolean = classes.dtype == bool
        self._labels = classes.tolist() if is_boolean else [str(label(c)) for c in classes.tolist()]
        labelled = np.array(self._labels, object)[places]
        return self._learn(rows, labelled, "boolean" if is_boolean else "category", name)

    def _frame(self, X: Any, *, reset: bool = False) -> pd.DataFrame:
        """Makes a DataFrame of X, with the names that the columns had in training."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "to_pandas"):  # polars or Arrow
            X = X.to_pandas()
        if not isinstance(X, pd.DataFrame):
            is_mixed = isinstance(X, list | tuple)  # numpy would turn its numbers into text
            X = check_array(X, dtype=object if is_mixed else None, ensure_all_finite="allow-nan")
        elif not X.size:
            raise ValueError(f"X has the shape {X.shape}, but needs a row and a column.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            numbered = [f"x{place}" for place in range(X.shape[1])]
            self._names = list(getattr(self, "feature_names_in_", numbered))
        return pd.DataFrame(X).set_axis(self._names, axis=1).reset_index(drop=True)

    def _has_compared(self, rows: pd.DataFrame) -> Any:
        """Which rows have all the columns of some measure. Half of a place cannot be compared."""
        present, found = rows.notna(), np.zeros(len(rows), bool)
        for read in self._reads:
            if {*read} <= {*rows}:
                found |= present[read].to_numpy().all(axis=1)
        return found

    def _answers(self, rows: pd.DataFrame, ask: Callable[[pd.DataFrame], list[Any]]) -> list[Any]:
        """Calls `ask` for the rows. A row that has nothing to compare gets None instead."""
        answers: list[Any] = [None] * len(rows)
        places = np.flatnonzero(self._has_compared(rows))
        for start in range(0, len(places), _QUERIES_A_CALL):
            some = places[start : start + _QUERIES_A_CALL]
            with _as_value_errors():
                for place, answer in zip(some, ask(rows.iloc[some]), strict=True):
                    answers[place] = answer
        return answers

    def _neighbours(
        self, rows: pd.DataFrame, k: int | None, radius: float | None
    ) -> list[list[tuple[int, float]]]:
        """Each row's neighbours. A row with nothing to compare is at distance 1 from all."""
        found = self._answers(rows, lambda some: self._retrieve(some, k, radius))
        if any(hits and hits.truncated for hits in found):
            raise ValueError("A row has too many neighbours within the radius. Give a smaller one.")
        unrelated = [(place, 1.0) for place in range(k or 0)]
        return [
            unrelated if hits is None else [(int(h.id), h.distance) for h in hits] for hits in found
        ]

    def _retrieve(self, rows: pd.DataFrame, k: int | None, radius: float | None) -> list[Result]:
        return self.case_base_.retrieve_many(rows, k, radius=radius, fields=[])

    def _target(self, y: Any, dtype: Any) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if getattr(y, "dtype", None) == "boolean" and not y.hasnans:  # or it would become floats
            y = y.astype(bool)
        return column_or_1d(check_array(y, dtype=dtype, ensure_2d=False, input_name="y"), warn=True)


class _Predictor(_Estimator):
    @property
    def feature_importances_(self) -> Any:
        """How much worse training rows are predicted from the others once a column is shuffled.

        They sum to 1. The weights would not do: a column that adjustments cover needs none.
        """
        check_is_fitted(self)
        if self._held not in _importances:
            rises = np.maximum(self._rises_in_loss(), 0)
            rises = (
                rises if rises.any() else np.array([self._weights[n] for n in self._names], float)
            )
            _importances[self._held] = rises / (rises.sum() or 1)
        return _importances[self._held].copy()

    def _rises_in_loss(self) -> list[float]:
        cases, rows = self.case_base_, self._held.rows
        rows, random = rows[self._has_compared(rows)], np.random.default_rng(0)
        count = np.clip(_SHUFFLED_CELLS // len(self._names), *_SHUFFLED_ROWS)
        some = rows.iloc[random.permutation(len(rows))[:count]]

        def loss(changes: dict[str, Any]) -> float:
            found = cases.predict_many(
                {"$like": some[_ID], **changes}, self.n_neighbors, hits=False
            )
            return sum(map(self._loss, found, some[self.model_["solution"]]))

        def shuffled(name: str) -> dict[str, Any]:
            values = rows[name][rows[name].notna() & (name in self._weights)]
            return (
                {name: values.iloc[random.integers(len(values), size=len(some))]}
                if len(values)
                else {}
            )

        usual = loss({}) if len(some) else 0
        return [loss(changes) - usual if (changes := shuffled(n)) else 0 for n in self._names]

    def _loss(self, prediction: Prediction, truth: Any) -> float:
        raise NotImplementedError

    def _predictions(self, X: Any) -> list[Prediction | None]:
        """Predicts each row. It gives None if no training row has anything in common with it."""
        rows, cases = self._frame(X), self.case_base_
        found = self._answers(
            rows, lambda some: cases.predict_many(some, self.n_neighbors, hits=False)
        )
        return [None if each is None or each.value is None else each for each in found]


class LikewiseRegressor(base.RegressorMixin, _Predictor):
    """Predicts a number from the nearest training rows, adjusted for how they differ.

    `n_neighbors` is learned unless it is given. `learner` is one that learns from solutions, or
    None to learn nothing. `schema` is a case base's, for types and measures, or an exported model.

    `model_` is the exported model.
    """

    def fit(self, X: Any, y: Any) -> Self:
        rows, target = self._frame(X, reset=True), self._target(y, np.float64)
        self._usual = float(np.median(target))
        return self._learn(rows, target, "number", getattr(y, "name", None))

    def predict(self, X: Any) -> Any:
        return np.array(
            [each.value if each else self._usual for each in self._predictions(X)], float
        )

    def _loss(self, prediction: Prediction, truth: Any) -> float:
        return float(abs((self._usual if prediction.value is None else prediction.value) - truth))


class LikewiseClassifier(base.ClassifierMixin, _Predictor):
    """Predicts a class by a weighted vote of the nearest training rows. See `LikewiseRegressor`."""

    def fit(self, X: Any, y: Any) -> Self:
        rows, target = self._frame(X, reset=True), self._target(y, None)
        check_classification_targets(target)
        self.classes_, counts = np.unique(target, return_counts=True)
        self._usual = counts / len(target)
        return self._learn_classes(rows, target, getattr(y, "name", None))

    def predict_proba(self, X: Any) -> Any:
        return np.array(
            [
                [each.shares.get(c, 0.0) for c in self._labels] if each else self._usual
                for each in self._predictions(X)
            ]
        )

    def predict(self, X: Any) -> Any:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def _loss(self, prediction: Prediction, truth: Any) -> float:
        return 1 - prediction.shares.get(truth, 0)


class NeighborsTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _Estimator):
    """Gives the sparse graph of neighbours that estimators take with metric="precomputed".

    As in scikit-learn's own, a row has `n_neighbors` + 1 distances, since a training row is its own
    neighbour; in the mode "connectivity" it has `n_neighbors` ones. With a `radius`, it has all
    within that. If `fit` is given y, the distance is learned from it. The learner `solutions`
    does that worse than `bed`, as its distance counts on adjustments. See `LikewiseRegressor`.
    """

    _parameter_constraints = _Estimator._parameter_constraints | {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "radius": [Interval(Real, 0, None, closed="left"), None],
        "mode": [StrOptions({"distance", "connectivity"})],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float | None = None,
        mode: str = "distance",
        learner: str | None = "bed",
        schema: Values | None = None,
    ) -> None:
        super().__init__(n_neighbors, learner=learner, schema=schema)
        self.radius, self.mode = radius, mode

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._frame(X, reset=True)
        self._n_features_out = len(rows)
        if y is None or not self.learner:
            return self._learn(rows)
        target, name = self._target(y, None), getattr(y, "name", None)
        classes = np.unique(target)
        if target.dtype.kind in "iuf" and (len(classes) > _MOST_CLASSES or (classes % 1).any()):
            return self._learn(rows, target, "number", name)
        return self._learn_classes(rows, target, name)

    def transform(self, X: Any) -> Any:
        rows, has_distances = self._frame(X), self.mode == "distance"
        k = min((self.n_neighbors or 0) + has_distances, self.n_samples_fit_)
        found = self._neighbours(rows, k if self.radius is None else None, self.radius)
        places, distances = np.reshape([hit for hits in found for hit in hits], (-1, 2)).T
        values = distances.copy() if has_distances else np.ones(len(places))
        graph = values, places.astype(np.intp), np.cumsum([0, *map(len, found)])
        return csr_matrix(graph, (len(rows), self.n_samples_fit_))

    def _retrieve(self, rows: pd.DataFrame, k: int | None, radius: float | None) -> list[Result]:
        """Missing values count, or a row with few values would be near rows that are far apart."""
        return self._held.neighbours(rows, k, radius)


def _schema_for(given: dict[str, Any], rows: pd.DataFrame) -> dict[str, Any]:
    """The schema for training: row numbers are the ids, and the user's id column is ignored.

    Numbers are stated to be numbers, so that none is taken for a code because of its name.
    """
    own_id, types = given.get("id") or "id", given.get("attributes", {})
    uncompared = [own_id, given.get("solution"), *given.get("ignore", ())]
    if lacking := [name for name in types if name not in [*rows, *uncompared]]:
        raise ValueError(f"The schema has the attributes {lacking}, but X has no such columns.")
    ignored = [*given.get("ignore", ()), *([own_id] if own_id in rows else [])]
    numeric = [name for name in rows if _holds_numbers(rows[name])]
    types = dict.fromkeys(numeric, "number") | types
    types = {name: kind for name, kind in types.items() if name != own_id}
    return given | {"id": _ID, "attributes": types, "ignore": [*dict.fromkeys(ignored)]}


def _holds_numbers(column: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(column) in _NUMERIC and column.notna().any())


def _with_id(exported: Values, given_id: str | None) -> dict[str, Any]:
    """Puts the user's own id column back into an exported model."""
    ids = _ID, given_id or "id"
    types = {name: kind for name, kind in exported["attributes"].items() if name not in ids}
    ignored = [name for name in exported.get("ignore", ()) if name not in ids]
    return {**exported, "id": ids[1], "attributes": types, "ignore": ignored}


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """Turns the SDK's errors into ValueErrors, which scikit-learn's callers expect."""
    try:
        yield
    except InvalidArgument as error:
        raise ValueError(str(error)) from None
