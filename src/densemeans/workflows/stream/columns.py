"""Which columns a stream uses, and how it reads their cells."""

from collections.abc import Mapping

from sklearn.pipeline import Pipeline, make_pipeline

from densemeans.errors import InputError
from densemeans.estimators.incremental import DBIKMeans
from densemeans.estimators.pipelines import ModelView
from densemeans.estimators.preparer import ColumnPicker
from densemeans.tables.formats.batches import Batch
from densemeans.tables.reading import StreamTable
from densemeans.tables.schema.frames import annotate
from densemeans.tables.schema.inference import decide_readings
from densemeans.tables.schema.missing import Missing, blanked, without_missing
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.readings import Reading, apply_readings
from densemeans.tables.schema.roles import CONSTANT, column_roles
from densemeans.tables.schema.summaries import summarise
from densemeans.workflows.stream import events
from densemeans.workflows.stream.options import StreamOptions


class StreamColumns:
    """The options' columns in a table. ``used`` and ``readings`` are empty until they are known."""

    def __init__(self, table: StreamTable, options: StreamOptions) -> None:
        self.table, self.options = table, options
        self.label = options.label and match_names([options.label], table.names)[0]
        self.labels = [self.label] if self.label else []
        self.chosen = match_names(options.columns or (), table.names)
        self.ignored = match_names([*(options.ignore or ()), *self.labels], table.names)
        self.used: list[str] = []
        self.missing = Missing.of(options.missing)
        self.readings: dict[str, Reading] = {}

    def adopt(self, model: Pipeline, state: str | None) -> None:
        """Use a saved model's columns, unless the options say otherwise."""
        view = ModelView.of(model)
        if not view.used:
            raise InputError(f"the model in {state} has no column names; fit it on a DataFrame")
        self.used = match_names(view.used, self.table.names)
        saved = Missing.of(view.missing)
        if self.options.missing and set(saved.words) != set(self.missing.words):
            raise InputError(
                f"the model in {state} has other codes for missing; to change them, start a new "
                "state file"
            )
        self.missing = saved
        if odd := set(self.used) ^ (set(self.chosen or self.used) - set(self.ignored)):
            raise InputError(
                f"the model in {state} {'uses' if min(odd) in self.used else 'does not use'} the "
                f"column {min(odd)!r}; to change the columns, start a new state file"
            )

    def new_model(self, batch: Batch) -> Pipeline:
        """Choose the columns by the first rows, and give a model of them."""
        wanted = set(self.chosen or self.table.names) - set(self.ignored)
        readings = self._decide(batch, {}, wanted)
        frame = apply_readings(readings, blanked(self.table.valid_cells(batch), self.missing), ())
        units = {name: reading.unit for name, reading in readings.items() if reading.unit}
        frame = annotate(without_missing(frame, self.missing), units, ())
        roles = column_roles(summarise(frame), self.options.columns, self.ignored)
        # What is constant so far may be the very thing that changes.
        self.used = [r.name for r in roles if r.kind != "left out" or r.reason == CONSTANT]
        picker = ColumnPicker(columns=self.used, missing=self.options.missing).fit(frame[self.used])
        left = {r.name: r.reason for r in roles if r.name not in self.used + self.ignored}
        self.options.on_event(events.ColumnsChosen(self.used, {} if self.chosen else left))
        self._keep(readings)
        return make_pipeline(picker, DBIKMeans())

    def resume(self, batch: Batch, model: Pipeline, earlier: Mapping[str, Reading]) -> None:
        """Read cells as a saved model's ``earlier`` ones were read."""
        known = ModelView.of(model).kinds.values()
        kinds = [kind if kind == "number" else "category" for kind in known]
        earlier = {name: earlier[name] for name in self.used if name in earlier}
        unsure = set(self.used) - set(earlier)
        readings = self._decide(batch, dict(zip(self.used, kinds, strict=True)), unsure)
        self._keep(readings if self.options.decimal else readings | earlier)

    def _decide(self, batch: Batch, kinds: dict[str, str], unsure: set[str]) -> dict[str, Reading]:
        cells, kinds = self.table.valid_cells(batch), dict.fromkeys(self.labels, "text") | kinds
        decimal, sep = self.options.decimal, self.table.dialect.sep
        return decide_readings(blanked(cells, self.missing), kinds, decimal, sep, unsure)

    def _keep(self, readings: Mapping[str, Reading]) -> None:
        self.readings = {name: readings[name] for name in self.used + self.labels}
