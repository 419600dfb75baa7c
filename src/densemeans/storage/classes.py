"""The only classes that a saved model may hold."""

from importlib import import_module

# Stable name in the file -> module and class. Names never change, so a class is free to move.
CLASSES = {
    "Pipeline": "sklearn.pipeline:Pipeline",
    "TablePreparer": "densemeans.estimators.preparer:TablePreparer",
    "ColumnPicker": "densemeans.estimators.preparer:ColumnPicker",
    "PreparerStep": "densemeans.tables.preparing.steps:Step",
    "ColumnRole": "densemeans.tables.schema.roles:Role",
    "ColumnScaling": "densemeans.tables.preparing.scaling:Scaling",
    "GapFiller": "densemeans.tables.preparing.filling:Filler",
    "KMeans": "densemeans.estimators.kmeans:KMeans",
    "DBSCAN": "densemeans.estimators.dbscan:DBSCAN",
    "Selection": "densemeans.selection.choosing:Selection",
    "Clarity": "densemeans.selection.clarity:Clarity",
    "DBIKMeans": "densemeans.estimators.incremental:DBIKMeans",
    "IKMeans": "densemeans.estimators.incremental:IKMeans",
    "MixedSchema": "densemeans.estimators.incremental_inputs:Schema",
    "MixedMetric": "densemeans.streaming.metric:Metric",
    "DensityStream": "densemeans.streaming.dbik:DensityStream",
    "CentreStream": "densemeans.streaming.ikmeans:CentreStream",
    "WaitingRows": "densemeans.streaming.dbik:Waiting",
    "DrawnRows": "densemeans.geometry.draws:Drawn",
    "FairSample": "densemeans.streaming.review:FairSample",
    "CellSnapshot": "densemeans.streaming.isolation:Snapshot",
    "CellChart": "densemeans.streaming.micro_clusters:Chart",
    "Cells": "densemeans.streaming.micro_clusters:Cells",
    "CellTally": "densemeans.streaming.micro_clusters:Tally",
    "Arrivals": "densemeans.streaming.micro_clusters:Arrivals",
    "FCM": "densemeans.estimators.fuzzy:FCM",
    "WeightedFCM": "densemeans.estimators.fuzzy:WeightedFCM",
    "FCMS": "densemeans.estimators.fuzzy:FCMS",
    "FLICM": "densemeans.estimators.fuzzy:FLICM",
    "DLFCM": "densemeans.estimators.fuzzy:DLFCM",
    "KFCM": "densemeans.estimators.fuzzy:KFCM",
    "PCM": "densemeans.estimators.fuzzy:PCM",
    "KPCM": "densemeans.estimators.fuzzy:KPCM",
    "FuzzyModel": "densemeans.fuzzy.model:Model",
    "FuzzyTraining": "densemeans.fuzzy.model:Training",
    "FuzzyFrame": "densemeans.fuzzy.sheets:Units",
    "FuzzyRule": "densemeans.fuzzy.rules:Rule",
}
# Record fields, as "Name.field", that earlier files lack. Only these may take their defaults.
ADDED_LATER = frozenset(
    {"DensityStream.fair", "CellSnapshot.flood_eps", "ColumnScaling.bend", "ColumnScaling.ease"}
    | {"ColumnRole.unit", "ColumnRole.words", "ColumnRole.ranks", "PreparerStep.weight"}
    | {"DensityStream.retired", "CentreStream.retired", "MixedMetric.skipping"}
)


def class_named(name: str) -> type:
    """Import the class that a file names. A name outside the table is a KeyError."""
    module, attribute = CLASSES[name].split(":")
    return getattr(import_module(module), attribute)


def name_of(kind: type) -> str | None:
    """Give the stable name of exactly this class, or None if it cannot be saved."""
    home = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, place in CLASSES.items() if place == home), None)
