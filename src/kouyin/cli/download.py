from kouyin.cli import options
from kouyin.cli.terminal import progress_bars, say
from kouyin.files import cache_folder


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
