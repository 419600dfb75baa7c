"""The migration from format 1, which held each step's attributes and records as they were."""

import zlib
from pathlib import Path
from typing import Any

from densemeans.errors import InputError
from densemeans.storage.models import OUTPUT
from densemeans.tables.formats.marks import Extent

Saved = dict[str, Any]
# For each record: the fields that have since been renamed, and those that early files lack.
_RENAMED = {
    "CellChart": {"cells": "micro_clusters"},
    "CentreStream": {"chart": "clustering"},
    "DensityStream": {"chart": "clustering"},
    "FuzzyModel": {"frame": "units"},
    "WaitingRows": {"gaps": "distances"},
}
_ADDED: dict[str, Saved] = {
    "CellSnapshot": {"flood_eps": 0.0},
    "CentreStream": {"retired": None},
    "ColumnRole": {"unit": "", "words": [], "ranks": []},
    "ColumnScaling": {"bend": None, "ease": 1.0},
    "DensityStream": {"retired": None, "fair": None},
    "MixedMetric": {"skipping": []},
    "PreparerStep": {"weight": 0.5**0.5, "n_missing": 0, "n_categories": 0},
}
_PRIVATE = {
    "_model": "rule",
    "_schema": "columns",
    "_spellings": "categories",
    "_classes": "classes",
    "_skips_empty": "skips_empty_rows",
    "_stream": "stream",
}
_CLEAR_MARGIN = 0.02  # By which the silhouette of clear groups beat that of rows without any.
# The fields of format 2, which are null where a state lacks them.
_ANY = "feature_names_in_", "n_features_in_"
_CENTERS = "n_clusters_ cluster_sizes_ cluster_centers_ initial_centers_ n_iter_ selection_ labels_"
_SOFT = f"{_CENTERS} rule m_ objective_ partition_coefficient_ partition_entropy_ xie_beni_"
_FIELDS = {
    "TablePreparer ColumnPicker": "steps_ notes_ filler_",
    "KMeans": f"{_CENTERS} inertia_ summary",
    "FCM WeightedFCM FCMS FLICM DLFCM KFCM": f"{_SOFT} memberships_",
    "PCM KPCM": f"{_SOFT} typicalities_ eta_",
    "DBSCAN": "n_clusters_ cluster_sizes_ labels_ core_sample_indices_ components_ eps_",
    "DBIKMeans IKMeans": "labels_ columns categories classes skips_empty_rows stream",
}


def migrate(manifest: Saved) -> Saved:
    """The manifest as format 2 has it. Arrays and other plain values are encoded as they were."""
    model, pipeline = manifest["model"], None
    steps = [("", model)]
    if model["class"] == "Pipeline":
        pipeline = {k: v for k, v in model["params"].items() if k not in ("steps", "memory")}
        steps = [step["items"] for step in model["params"]["steps"]]
    checkpoint = steps[-1][1]["state"].pop("progress_", None)
    model = {"pipeline": pipeline, "steps": [_step(*step) for step in steps]}
    return manifest | {"model": model, "checkpoint": checkpoint}


def _step(name: str, saved: Saved) -> Saved:
    kind, params = saved["class"], saved["params"]
    names = next((f.split() for kinds, f in _FIELDS.items() if kind in kinds.split()), None)
    if names is None:
        raise InputError(f"it holds a {kind[:80]!r}, which no release has saved")
    state = {_PRIVATE.get(key, key): _plain(value) for key, value in saved["state"].items()}
    fields = {key: state.pop(key, None) for key in (*_ANY, *names)}
    state.pop("columns_", None)
    for step in fields["steps_"]["items"] if "steps_" in fields else ():
        del step["note"]  # `notes_` has it too.
    if kind in ("KMeans", "DBSCAN"):
        fields["metric"] = params["metric"]
    if fields.get("selection_"):
        clarity = fields["selection_"]["clarity"]
        clarity["clear"] = clarity["silhouette"] >= clarity.pop("baseline") + _CLEAR_MARGIN
    if "rule" in fields:
        fields["rule"] |= fields["rule"].pop("rule")
    if "stream" in fields:
        fields["skips_empty_rows"] = bool(fields["skips_empty_rows"])
    others = {k: v for k, v in state.items() if k[:1] != "_" or k == OUTPUT}
    return {"class": kind, "name": name, "params": params, "fields": fields, "attributes": others}


def _plain(node: Any) -> Any:
    """The value with each record as a group of fields."""
    match node:
        case {"type": "record", "class": str(kind), "fields": dict(fields)}:
            renamed = {_RENAMED.get(kind, {}).get(key, key): v for key, v in fields.items()}
            return _ADDED.get(kind, {}) | {key: _plain(value) for key, value in renamed.items()}
        case {"type": "tuple", "items": list(items)}:
            return node | {"items": list(map(_plain, items))}
    return node


def migrate_checkpoint(saved: Saved) -> Saved:
    """A decoded checkpoint as format 2 has it. This may read the end of the stream's output."""
    if "output_size" in saved:
        saved = _from_version_0_2(saved)
    size, checksum = saved["written"]
    return saved | {"written": {"size": size, "checksum": checksum}}


def _from_version_0_2(saved: Saved) -> Saved:
    """It kept each input's last line apart from the checksum, and named files by their paths."""
    places = []
    for mark in saved["marks"]:
        lines, checksum, last = mark["lines"], mark["checksum"], mark["last"]
        ends = [""] if last.endswith(("\n", "\r")) else ["\r\n", "\n"]
        if ends != [""]:  # That line may have been half written.
            places.append((max(lines - 1, 0), checksum))
        places += [(lines, zlib.crc32((last + end).encode(), checksum)) for end in ends]
    unfinished = bool(saved["unfinished"]) and Path(saved["output"]).is_file()
    return {name: saved[name] for name in ("names", "readings")} | {
        "marks": [{"lines": n, "checksum": code, "ladder": [], "ahead": 0} for n, code in places],
        "file": (0, 0) if unfinished else None,
        "unfinished": unfinished,
        "written": Extent.of(saved["output"], saved["output_size"]) if unfinished else (0, 0),
    }
