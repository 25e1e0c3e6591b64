from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from kouyin.cli import options
from kouyin.cli.terminal import note, progress_bars
from kouyin.errors import KouyinError
from kouyin.server.settings import Settings

_NEEDED = (
    "cachetools",
    "fastapi",
    "prometheus_client",
    "python_multipart",
    "uvicorn",
    "websockets",
)


def serve(
    *,
    model_file: options.ModelFile = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="KOUYIN_TOKEN", help="A secret that clients must send.")
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Listen beyond this machine even without a token.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, options.repeated("--allow-host", "NAME", "A name that clients use.")
    ] = None,
    ignore_voice: Annotated[
        list[Path] | None,
        options.repeated("--ignore-voice", "AUDIO", "A voice with no vote in any upload or call."),
    ] = None,
    workers: options.WorkerCount = None,
    queue: Annotated[int, Option(min=0, help="Uploads that may wait.")] = Settings.queue,
    max_calls: Annotated[int, Option(min=0, help="Live calls at a time.")] = Settings.max_calls,
    max_megabytes: Annotated[float, Option(help="Of one upload.")] = Settings.max_megabytes,
    max_seconds: Annotated[float, Option(help="Of audio in one upload.")] = Settings.max_seconds,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="For a stalled upload, and for an idle call.")
    ] = Settings.timeout,
    max_hold: Annotated[
        float, Option(metavar="SECONDS", help="For a telephone call on hold.")
    ] = Settings.max_hold,
    log: Annotated[
        bool, Option("--log", help="Print a line of JSON for each result. It holds no audio.")
    ] = False,
) -> None:
    """Answer over HTTP, take live calls, and serve a page for the microphone."""
    if not all(map(find_spec, _NEEDED)):
        raise KouyinError(
            "serving needs more packages: pip install '.[server]' in kouyin's source folder"
        )
    from kouyin.model import load
    from kouyin.server.run import bind, create_server, run

    settings = Settings(
        token=token,
        hosts=allow_host or (),
        workers=workers,
        queue=queue,
        max_calls=max_calls,
        max_megabytes=max_megabytes,
        max_seconds=max_seconds,
        timeout=timeout,
        max_hold=max_hold,
        log=log,
        ignore_voice=ignore_voice or (),
    )
    with bind(host, port, may_expose=bool(token) or no_token) as listener:
        model = load(model_file)
        with progress_bars() as progress:
            model.method.prepared(progress)
        server = create_server(model, settings)
        run(server, listener, lambda url: note(f"Listening on {url}"))
