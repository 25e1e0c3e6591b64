from typing import Annotated

from typer import Option

from kouyin.cli.terminal import say
from kouyin.files import cache_folder


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the features. Encoders stay.")] = False,
) -> None:
    """Show where the cache is and its size, or clear its features, which reveal what was said."""
    from kouyin.training.feature_cache import cache_size, clear_cache

    if clear:
        say(f"Deleted {clear_cache() / 1e6:,.1f} MB of features.")
    encoders = sum(path.lstat().st_size for path in (cache_folder() / "encoders").rglob("*"))
    say(f"The cache is in {cache_folder()}")
    say(f"Features: {cache_size() / 1e6:,.1f} MB")
    say(f"Encoders: {encoders / 1e6:,.1f} MB")
