"""Results as Parquet, with the same columns and types whatever the rows hold."""

import json
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from kouyin.files import encodable
from kouyin.parquet import pyarrow
from kouyin.result import FIELDS, Result

_GROUP_ROWS = 20_000


def write_parquet(
    rows: Path, target: Path, nested: Mapping[str, Sequence[str]], settings: Mapping[str, object]
) -> None:
    """From a file of JSON Lines. `nested` has the keys of the fields that hold several columns."""
    arrow, hints = pyarrow(target), get_type_hints(Result)

    def kind(hint: Any) -> Any:
        if isinstance(hint, UnionType):
            return kind(next(option for option in get_args(hint) if option is not NoneType))
        if get_origin(hint) is list:
            return arrow.list_(kind(get_args(hint)[0]))
        if get_origin(hint) is dict:
            return kind(get_args(hint)[1])
        return {int: arrow.int64(), float: arrow.float64()}.get(hint, arrow.string())

    columns = [(name, key) for name in FIELDS for key in nested.get(name, [None])]
    fields = [(f"{name}.{key}" if key else name, kind(hints[name])) for name, key in columns]
    schema = arrow.schema(fields, {"kouyin": json.dumps(settings, default=list)})
    with rows.open("rb") as file, arrow.parquet.ParquetWriter(target, schema) as writer:
        while group := list(map(json.loads, islice(file, _GROUP_ROWS))):
            values = [
                [_valid(row.get(name, {}).get(key) if key else row.get(name)) for row in group]
                for name, key in columns
            ]
            writer.write_table(arrow.table(values, schema=schema))


def _valid(value: object) -> object:
    return encodable(value) if isinstance(value, str) else value
