"""pyarrow, which is an extra."""

from typing import Any

from kouyin.errors import KouyinError, UsageError
from kouyin.words import notice


def pyarrow(file: object, error: type[KouyinError] = UsageError) -> Any:
    """The module, with `parquet` in it. Raises `error` about the file if it is not installed."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise error(notice("parquet_needs_extra", file=str(file))) from None
    return pyarrow
