from typing import Annotated

from typer import Argument, Exit

from kouyin.audio.listening import Listening
from kouyin.cli import options
from kouyin.cli.terminal import progress_bars
from kouyin.corpus import Layout, read_inputs
from kouyin.workers import open_workers


@options.group("layout", options.layout)
@options.group("listening", options.listening)
@options.group("priors", options.priors)
def identify(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="An audio file, a folder or a corpus.")
    ],
    *,
    model_file: options.ModelFile = None,
    as_json: options.Json = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    priors: dict[str, float],
    listening: Listening,
    layout: Layout,
) -> None:
    """Say which accent each recording sounds like."""
    from kouyin.batch import identify_all
    from kouyin.cli.chart import show_result
    from kouyin.model import load

    model, failed = load(model_file), False
    with progress_bars() as progress, open_workers(workers, scheduler) as pool:
        model.method.prepared(progress)
        for result in identify_all(model, read_inputs(inputs, layout), listening, priors, pool):
            failed = failed or result.status == "error"
            print(result.to_json(), flush=True) if as_json else show_result(result)
    raise Exit(int(failed))
