"""Checking that a model is whole, before compiled code that trusts its shapes can see it."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from densemeans.parameters import check_jobs
from densemeans.storage.classes import class_named, name_of
from densemeans.storage.parts import FLOATS, INTEGERS, check_array, check_type, require

_DOUBLE, _SINGLE, _LONG = ("float64",), ("float32",), ("int64",)
_NOT_NEGATIVE, _POSITIVE = (0, math.inf), (math.ulp(0), math.inf)
_SLOTS = 16  # Categories that IK-means counts for a centre and column, in format 1.
_STREAMS = {"DBIKMeans": "DensityStream", "IKMeans": "CentreStream"}


def check_model(model: Any) -> None:
    """Raise ValueError unless this is a fitted estimator, alone or after fitted preparers."""
    steps = [model]
    if name_of(type(model)) == "Pipeline":
        steps = [step for _, step in model.steps]
        check_type("steps' names", [name for name, _ in model.steps], list[str])
    if not steps or not hasattr(steps[-1], "fit_predict"):
        raise ValueError("it does not end in a clustering estimator")
    width = None
    for step in steps:
        _check_columns(step)
        if width not in (None, step.n_features_in_):
            raise ValueError(f"one step gives {width} columns, the next takes another number")
        if step is not steps[-1]:
            width = _check_preparer(step)
    _check_estimator(steps[-1])


def _check_columns(step: Any) -> None:
    if not hasattr(step, "n_features_in_"):
        raise ValueError(f"its {type(step).__name__} is not fitted; call fit first")
    check_type("columns", step.n_features_in_, int)
    if hasattr(step, "feature_names_in_"):
        names = step.feature_names_in_
        check_array("columns' names", names, ("object",), (step.n_features_in_,), None)
        check_type("columns' names", list(names), list[str])


def _check_preparer(preparer: Any) -> int:
    """Check a step before the last, and give the number of columns that it passes on."""
    from densemeans.tables.preparing.steps import MAX_LEVELS, Step

    if name_of(type(preparer)) not in ("TablePreparer", "ColumnPicker"):
        raise ValueError("only TablePreparer may come before its last step")
    steps = vars(preparer).get("steps_", ())
    for step in steps:
        check_type("columns' steps", step, Step)
        role = step.role
        kind = "category" if step.levels or role.ranks else "number" if step.scaling else "left out"
        require(role.kind == kind and len(step.levels) <= MAX_LEVELS, "columns' steps")
        require(len(role.words) == len(role.ranks) and (step.scaling or not role.ranks), "ranks")
        require(0 < step.weight < np.inf, "weights")
        if scaling := step.scaling:
            require(scaling.unit and min(scaling.bend or 1, scaling.ease) > 0, "units")
    state = vars(preparer)
    require([step.role.name for step in steps] == list(state.get("notes_", ())), "columns")
    require([step.role.name for step in steps if step.features] == state.get("columns_"), "columns")
    width = len(preparer.get_feature_names_out())
    if name_of(type(preparer)) == "TablePreparer":
        _check_filler(state.get("filler_"), steps, width)
    return width


def _check_filler(filler: Any, steps: Any, width: int) -> None:
    if filler is None:
        require(all(step.scaling.fill is not None for step in steps if step.scaling), "fills")
        return
    check_type("fills", filler, class_named("GapFiller"))
    check_array("fills", filler.shares, _DOUBLE, (None,), _POSITIVE)
    shape = len(filler.shares), width
    require(shape[0], "fills")
    check_array("fills", filler.origin, _DOUBLE, (width,))
    check_array("fills", filler.unit, _DOUBLE, (width,), _POSITIVE)
    check_array("fills", filler.means, _DOUBLE, shape)
    check_array("fills", filler.variances, _DOUBLE, shape, _NOT_NEGATIVE)


def _check_estimator(estimator: Any) -> None:
    name, width, state = name_of(type(estimator)), estimator.n_features_in_, vars(estimator)
    check_jobs(estimator.n_jobs)
    if name == "DBSCAN":
        _check_cores(state, width)
    elif name in _STREAMS:
        _check_one_pass(state, width, class_named(_STREAMS[name]))
    else:
        centers: Any = state.get("cluster_centers_")
        check_array("centres", centers, FLOATS, (None, width))
        k = len(centers)
        check_type("centres", state.get("n_clusters_"), int)
        require(k == state["n_clusters_"] > 0, "centres")
        if name == "KMeans":
            require(estimator.metric in ("euclidean", "cosine"), "settings")
        else:
            _check_fuzzy(state.get("_model"), k, width, name)


def _check_cores(state: Any, width: int) -> None:
    check_type("settings", state.get("eps_"), float)
    require(state["eps_"] >= 0, "settings")
    check_array("clusters' sizes", state.get("cluster_sizes_"), _DOUBLE, (None,))
    k = len(state["cluster_sizes_"])
    check_array("labels", state.get("labels_"), INTEGERS, (None,), (-1, k - 1))
    labels, cores = state["labels_"], state.get("core_sample_indices_")
    check_array("core rows", cores, INTEGERS, (None,), (0, len(labels) - 1))
    check_array("core rows", state.get("components_"), FLOATS, (len(cores), width))
    require((np.diff(cores) > 0).all() and (labels[cores] >= 0).all(), "core rows")


def _check_fuzzy(model: Any, k: int, width: int, name: str | None) -> None:
    check_type("memberships' rules", model, class_named("FuzzyModel"))
    frame, rule, known = model.frame, model.rule, model.training
    check_array("units", frame.origin, _DOUBLE, (width,))
    require(frame.scale > 0, "units")
    check_array("widths", rule.etas, _DOUBLE, (k if name in ("PCM", "KPCM") else 0,), _NOT_NEGATIVE)
    require(rule.m > 1 and rule.decay >= 0, "memberships' rules")
    if known is not None:
        check_array("training rows", known.values, FLOATS, (None, width))
        n = len(known.values)
        check_array("training weights", known.weights, _DOUBLE, (n,), _NOT_NEGATIVE)
        check_array("training memberships", known.memberships, FLOATS, (n, k), (0, 1 + 1e-6))
        check_array("training labels", known.labels, INTEGERS, (n,), (0, k - 1))
        require(n and known.weights.any() and known.n_neighbors, "training rows")
        require(min(known.strength, known.reach or 0) >= 0, "neighbours' strengths")
        require((known.hashes[:-1] <= known.hashes[1:]).all(), "training rows")


def _check_one_pass(state: Any, width: int, stream_class: type) -> None:
    schema, stream, classes = (state.get(key) for key in ("_schema", "_stream", "_classes"))
    check_type("columns", schema, class_named("MixedSchema"))
    require(len(schema.names) == len(schema.kinds) == width, "columns")
    require(set(schema.kinds) <= {"number", "category", "date"}, "columns")
    check_type("categories", state.get("_spellings"), dict)
    check_type("classes", classes, list[Hashable])
    check_type("counts", stream, stream_class)
    check_array("columns", stream.categorical, ("bool",), (width,), None)
    require(np.array_equal(stream.categorical, schema.categorical), "columns")
    require(stream.n_classes == len(classes), "classes")
    require(stream.sample_size > 0, "settings")
    if stream.n_settled is None:
        require(len(stream.held or ()) == stream.seen, "held rows")
    else:
        require(stream.chart is not None, "cells")
    if stream.retired is not None:
        check_array("retired clusters", stream.retired, _DOUBLE, (None, width), None)
        require(stream.chart and len(stream.retired) <= len(stream.chart.clusters), "clusters")
    if stream.held is not None:
        _check_arrivals(stream.held, stream)
    if stream.chart is not None:
        _check_chart(stream.chart, stream)
        (_check_snapshot if hasattr(stream, "snapshot") else _check_tracks)(stream)


def _check_arrivals(rows: Any, stream: Any) -> None:
    check_array("held rows", rows.values, _DOUBLE, (None, len(stream.categorical)), None)
    require(not np.isinf(rows.values).any(), "held rows")
    check_array("held weights", rows.weights, _DOUBLE, (None,), _NOT_NEGATIVE)
    check_array("held classes", rows.classes, _LONG, (None,), (-1, stream.n_classes - 1))
    check_array("held rows' numbers", rows.numbers, _LONG, (None,), (0, stream.seen - 1))
    require((np.diff(rows.numbers) > 0).all(), "held rows' numbers")


def _check_chart(chart: Any, stream: Any) -> None:
    """Check what the constructors leave open: they compare only lengths and widths."""
    metric, cells, width = chart.metric, chart.cells, len(stream.categorical)
    check_array("scales", metric.order, _LONG, (width,))
    check_array("scales", metric.scales, _DOUBLE, (int((~stream.categorical).sum()), 5))
    require(np.array_equal(metric.order, stream.categorical.argsort(kind="stable")), "scales")
    require((metric.scales[:, 2] > 0).all(), "scales")
    for codes in metric.familiar:
        if codes is not None:
            check_array("categories", codes, _SINGLE, (None,))
    check_array("cells", cells.values, _DOUBLE, (None, width), None)
    check_array("cells", cells.points, _SINGLE, (None, width))
    check_array("cells' clusters", cells.clusters, _LONG, (None,))
    for tally in cells.tally, chart.clusters:
        # Rows that move between clusters can leave a total a rounding error below 0.
        check_array("counts", tally.counts, _DOUBLE, (None,))
        check_array("first rows", tally.first_seen, _LONG, (None,))
        check_array("votes", tally.votes, _DOUBLE, (None, stream.n_classes))
    require((cells.tally.counts >= 0).all(), "counts")


def _check_snapshot(stream: Any) -> None:
    snapshot, waiting = stream.snapshot, stream.waiting
    require(snapshot is not None and snapshot.seen <= stream.seen, "earlier cells")
    check_array("earlier cells", snapshot.points, _SINGLE, (None, len(stream.categorical)))
    check_array("earlier cells", snapshot.masses, _DOUBLE, (len(snapshot.points),), _NOT_NEGATIVE)
    require(snapshot.masses.any() and stream.eps >= 0 and stream.max_cells, "earlier cells")
    if waiting is not None:
        _check_arrivals(waiting.rows, stream)
        check_array("waiting rows", waiting.gaps, FLOATS, (None,), _NOT_NEGATIVE)
        last = len(stream.chart.clusters) - 1
        check_array("waiting rows", waiting.clusters, _LONG, (None,), (0, last))


def _check_tracks(stream: Any) -> None:
    check_array(
        "running means", stream.tracks, _DOUBLE, (*stream.chart.cells.points.shape, 2, _SLOTS)
    )
    require(stream.n_clusters, "settings")
