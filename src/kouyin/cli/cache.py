from typing import Annotated

from typer import Option

from kouyin.cli import options
from kouyin.cli.terminal import progress_bars, say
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


@options.group("settings", options.settings)
def download(*, model_file: options.ModelFile = None, settings: dict[str, str]) -> None:
    """Fetch the encoder now, into a cache that can be carried to an offline machine."""
    from kouyin import methods
    from kouyin.model import load

    method = methods.create("neural", settings) if settings else load(model_file).method
    with progress_bars() as progress:
        method.prepared(progress)
    say(f"Ready. For an offline machine, copy {cache_folder() / 'encoders'} into a folder there,")
    say("and point KOUYIN_CACHE at that folder.")
