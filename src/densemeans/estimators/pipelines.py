"""One view of a fitted model, bare or in a pipeline, for all that reads one."""

from dataclasses import dataclass
from typing import Any, Self

from densemeans.estimators.methods import MEMBERSHIPS, Method, method_of
from densemeans.estimators.preparer import TablePreparer


@dataclass(frozen=True)
class ModelView:
    """A model's transformers and then its estimator, and what that estimator can do."""

    steps: tuple[Any, ...]
    method: Method

    @classmethod
    def of(cls, model: Any) -> Self:
        """The view of an estimator or a pipeline. A list of steps stands for a pipeline."""
        from sklearn.pipeline import Pipeline

        steps = model if isinstance(model, list) else [model]
        if isinstance(model, Pipeline):
            steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        return cls(tuple(steps), method_of(steps[-1]) or _foreign(steps[-1]))

    @property
    def estimator(self) -> Any:
        return self.steps[-1]

    @property
    def transformers(self) -> tuple[Any, ...]:
        return self.steps[:-1]

    @property
    def preparer(self) -> TablePreparer | None:
        """The first step, if it is one of our preparers."""
        return self.steps[0] if isinstance(self.steps[0], TablePreparer) else None

    @property
    def encodes(self) -> bool:
        """Whether the model goes by a table's vectors or text."""
        return self.preparer is not None and self.preparer.encoder_ is not None

    @property
    def width(self) -> int | None:
        """How many columns the model was fitted on, if it says."""
        return getattr(self.steps[0], "n_features_in_", None)

    @property
    def names(self) -> list[str]:
        """Those columns' names. A model that was fitted on an array has none."""
        return fitted_names(self.steps[0])

    @property
    def used(self) -> list[str]:
        """The columns that the model reads, if it has names for them."""
        return self.preparer.columns_ if self.preparer else self.names

    @property
    def kinds(self) -> dict[str, str]:
        """How to read the columns in use, so that a few new rows are typed as the others were."""
        if self.preparer:
            return {r.name: r.read_as for r in self.preparer.roles_ if r.kind != "left out"}
        kinds = self.estimator.kinds_ if self.method.is_mixed else ["number"] * len(self.names)
        return dict(zip(self.names, kinds, strict=False))

    @property
    def missing(self) -> Any:
        """What was declared to mean "no value"."""
        return self.preparer.missing if self.preparer else None

    @property
    def is_spherical(self) -> bool:
        """Whether rows are compared by their directions."""
        return self.fitted("metric") == "cosine"

    @property
    def is_invertible(self) -> bool:
        """Whether the last transformer, which may be another library's, can be undone."""
        return hasattr(self.transformers[-1], "inverse_transform")

    def fitted(self, name: str) -> Any:
        """An attribute that not every fit leaves, such as ``selection_``, or None."""
        return vars(self.estimator).get(name)


def fitted_names(step: Any) -> list[str]:
    """The names of the columns that a step was fitted on. scikit-learn leaves none for an array."""
    return list(map(str, getattr(step, "feature_names_in_", ())))


def _foreign(estimator: Any) -> Method:
    """What another library's estimator can do, which only scikit-learn's conventions tell."""
    has = set(dir(estimator))
    return Method(
        type(estimator).__name__,
        "",
        predicts="predict" in has,
        soft_labels=MEMBERSHIPS if "predict_proba" in has else None,
        centers="cluster_centers_" in has,
        nearest_center="inertia_" in has,
        outlier_score="score_samples" in has,
    )
