"""What a file says of its columns beyond their values: their units, and which are its index.

It travels in the typed frame's ``attrs``, which pandas keeps through selecting and copying.
"""

import json
from collections.abc import Mapping, Sequence

import pandas as pd

from densemeans.errors import InputError
from densemeans.tables.schema.units import same_unit

_KEY = "densemeans"


def remark(frame: pd.DataFrame, units: Mapping[str, str], index: Sequence[str]) -> pd.DataFrame:
    """Note these on the frame: as one string, since pandas copies ``attrs`` at every step."""
    frame.attrs = {_KEY: json.dumps([units, index])} if units or index else {}
    return frame


def units_of(frame: pd.DataFrame) -> dict[str, str]:
    """The unit or currency that each column's numbers were written with, if any."""
    return json.loads(frame.attrs[_KEY])[0] if _KEY in frame.attrs else {}


def index_of(frame: pd.DataFrame) -> tuple[str, ...]:
    """The columns that were the index of the frame that the file was saved from."""
    return tuple(json.loads(frame.attrs[_KEY])[1]) if _KEY in frame.attrs else ()


def joined_units(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """The units of two parts of a table, which must agree."""
    for name in sorted(first.keys() & second.keys()):
        if not same_unit(first[name], second[name]):
            raise InputError(
                f"column {name!r} has numbers in {first[name]} and in {second[name]}; "
                "convert them to one unit"
            )
    return {**second, **first}
