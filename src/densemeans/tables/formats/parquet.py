"""Reading a Parquet file or a folder of them, with ``pyarrow.dataset``, and writing one."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from densemeans.engine.spool import Spool
from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells, numbered
from densemeans.tables.cells.notes import Format
from densemeans.tables.cells.threads import each
from densemeans.tables.formats.bare_numbers import Part, are_nulls, bare_numbers
from densemeans.tables.formats.layout import unique_names
from densemeans.tables.formats.limits import check_width
from densemeans.tables.formats.source import BLOCK_CELLS, Source

# Such tables keep the files of earlier versions beside the present ones.
_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}
# What pandas and Dask call an index that has no name.
_NAMELESS = re.compile(r"__index_level_\d+__|__null_dask_index__")


def parts_of(folder: Path) -> list[Path]:
    """A folder's Parquet files, in natural order: part.2 comes before part.10."""
    for pattern, kind in _LOGS.items():
        if any(folder.glob(f"**/{pattern}")):
            raise InputError(
                f"{folder} is {kind} table, whose files also hold rows that have been replaced or "
                "deleted; export its present rows as Parquet"
            )
    parts = [
        part
        for part in folder.rglob("*")
        if not any(name[0] in "._" for name in part.relative_to(folder).parts)
        if part.is_file() and _is_parquet(part)
    ]
    if not parts:
        raise InputError(
            f"the folder {folder} holds no Parquet or .npy files; name the files to read"
        )
    return sorted(parts, key=natural_order)


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq"):
        return True
    with path.open("rb") as file:  # Hive gives its parts no extension.
        return file.read(5) == b"PAR1\x15"


def natural_order(path: Path) -> list[Any]:
    """A key by which part.2 comes before part.10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [(int(piece), piece) if at % 2 else piece for at, piece in enumerate(pieces)]


class ParquetTable(Source):
    """The rows of all the parts. Folders named ``key=value`` give columns, as text."""

    def __init__(self, name: str, source: Path | pa.Buffer) -> None:
        import pyarrow.dataset as ds

        self.name, self.notes = name, [Format("Parquet")]
        kind, keys = ds.ParquetFileFormat(), pa.schema([])
        if isinstance(source, Path) and source.is_dir():
            parts = parts_of(source)
            folders = (folder for part in parts for folder in part.relative_to(source).parts[:-1])
            names = dict.fromkeys(unquote(f.partition("=")[0]) for f in folders if "=" in f)
            keys = pa.schema([(key, pa.string()) for key in names])
            dataset = ds.dataset(
                [part.absolute().as_posix() for part in parts],
                keys,
                format=kind,
                partitioning=ds.partitioning(keys, flavor="hive"),
                partition_base_dir=source.absolute().as_posix(),
            )
            self._parts = list(dataset.get_fragments())
        elif isinstance(source, Path):
            dataset = ds.dataset([source.absolute().as_posix()], format=kind)
            self._parts = list(dataset.get_fragments())
        else:
            self._parts = [kind.make_fragment(source)]
        schemas = [part.physical_schema for part in self._parts]
        stored = self._unified(schemas)
        self._schema = pa.schema([*stored, *(key for key in keys if key.name not in stored.names)])
        # An index without a name is kept only if it holds more than the rows' numbers.
        self._stored = [
            field.name
            for field in self._schema
            if not (_NAMELESS.fullmatch(field.name) and pa.types.is_integer(field.type))
        ]
        self._ranges = [_named_range(schema) for schema in schemas]
        counted = [name for name in self._ranges[0] if name not in self._stored]
        self._counted = counted if all(r.keys() == set(counted) for r in self._ranges) else []
        named = ["index" if _NAMELESS.fullmatch(name) else name for name in self._stored]
        self.names = tuple(unique_names([*named, *self._counted]))
        index = [*(schemas[0].pandas_metadata or {}).get("index_columns", ()), *self._counted]
        pairs = zip([*self._stored, *self._counted], self.names, strict=True)
        self.index = tuple(name for stored, name in pairs if stored in index)
        check_width(len(self.names), name)

    def _unified(self, schemas: list[pa.Schema]) -> pa.Schema:
        """One type for each column. A part may lack columns that were added later."""
        widest = set(max(schemas, key=len).names)
        for part, schema in zip(self._parts, schemas, strict=True):
            if len(set(schema.names)) < len(schema):
                raise InputError(f"{self.name} has two columns of one name; rename one")
            if odd := sorted(set(schema.names) - widest):
                raise InputError(
                    f"{part.path} has the column {odd[0]!r} and other files of {self.name} do not; "
                    "files read together need the same columns"
                )
        kinds = [{field.name: _plain(field.type) for field in schema} for schema in schemas]
        if any(other != kinds[0] for other in kinds):
            # pandas stores a column without values as numbers, whatever the other parts hold.
            for part, own in zip(self._parts, kinds, strict=True):
                own |= dict.fromkeys(_empty_columns(part.metadata) & own.keys(), pa.null())
        return pa.unify_schemas(list(map(pa.schema, kinds)), promote_options="permissive")

    def blocks(self) -> Iterator[Cells]:
        from pyarrow.dataset import get_partition_keys

        for part, ranges in zip(self._parts, self._ranges, strict=True):
            file, start = self.name if len(self._parts) == 1 else part.path, 0
            keys = get_partition_keys(part.partition_expression)
            for batch in _batches(part):
                batch.validate(full=True)  # The reader does not check that text is UTF-8.
                columns = [_column(batch, self._schema.field(name), keys) for name in self._stored]
                rows = np.arange(start, start + len(batch))
                counts = [ranges[name][0] + ranges[name][1] * rows for name in self._counted]
                table = pa.table([*columns, *counts], self.names)
                yield numbered(table, file, "row", rows + 1)
                start += len(batch)


def _batches(part: Any) -> Iterator[pa.RecordBatch]:
    """A part's rows. The dataset's own scanner would decode a whole row group ahead."""
    from pyarrow.parquet import ParquetFile

    # Without a buffer, each column of a row group would be read whole.
    options = {"buffer_size": 2**16, "pre_buffer": False, "page_checksum_verification": True}
    with part.open() as opened, ParquetFile(opened, **options) as file:
        for at in range(file.num_row_groups):
            group = file.metadata.row_group(at)
            # Lists make for more values than cells.
            values = sum(group.column(column).num_values for column in range(group.num_columns))
            yield from file.iter_batches(
                max(BLOCK_CELLS * group.num_rows // max(values, 1), 1), [at]
            )


def _column(batch: pa.RecordBatch, field: pa.Field, keys: Mapping[str, str]) -> pa.Array:
    """A column in the type of the whole table. It may come from a folder's name, or be absent."""
    if field.name in keys:
        return pa.repeat(pa.scalar(keys[field.name], pa.string()), len(batch)).cast(field.type)
    place = batch.schema.get_field_index(field.name)
    if place < 0 or batch.column(place).null_count == len(batch):
        return pa.nulls(len(batch), field.type)
    column = batch.column(place)
    return column if column.type == field.type else column.cast(field.type)


def _named_range(schema: pa.Schema) -> dict[str, tuple[int, int]]:
    """The start and step of a named index that pandas stored as a range, and not as a column."""
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    ranges = (entry for entry in index if isinstance(entry, dict) and entry["name"] is not None)
    return {str(entry["name"]): (entry["start"], entry["step"]) for entry in ranges}


def _empty_columns(metadata: Any) -> set[str]:
    nulls = Counter[str]()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            nulls[column.path_in_schema] += getattr(column.statistics, "null_count", 0) or 0
    return {name for name, count in nulls.items() if count == metadata.num_rows}


def _plain(kind: pa.DataType) -> pa.DataType:
    """One type for all text, and for all sizes of dictionary."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain(kind.value_type), kind.ordered)
    wide = pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    return pa.string() if wide else kind


def write_parquet(path: Path, parts: Iterator[Part]) -> None:
    """Write the parts as one file."""
    import pyarrow.parquet

    tables = _with_numbers(parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"the input files store a column in different types ({error}); write .csv"
                ) from error


def _with_numbers(parts: Iterator[Part]) -> Iterator[pa.Table]:
    """Yield the tables, with a column of text as numbers if no cell of it loses by that.

    The last row can decide it, so the tables wait on disk until all have been seen.
    """
    first = next(parts)
    names, spool = set(first.decimals), Spool()
    if not names:
        yield from (table for table, _ in chain([first], parts))
        return
    for table, decimals in chain([first], parts):
        wanted = sorted(names & decimals.keys())
        found = each(partial(_as_numbers, table, decimals), wanted, len(table))
        converted = {n: v for n, v in zip(wanted, found, strict=True) if v is not None}
        names -= set(wanted) - converted.keys()
        spool.append((table, converted))
    for table, converted in spool:
        columns = [
            converted.get(name, column) if name in names else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        yield pa.table(columns, table.column_names)


def _as_numbers(table: pa.Table, decimals: Mapping[str, str], name: str) -> pa.Array | None:
    cells = table[name].combine_chunks()
    values, whole = bare_numbers(cells, decimals[name])
    return pa.array(values, mask=~whole) if are_nulls(cells.filter(~whole)) else None
