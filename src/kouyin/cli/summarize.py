import shlex
from dataclasses import astuple
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kouyin.cli import options
from kouyin.cli.display import interval
from kouyin.cli.terminal import print_json, say, table
from kouyin.words import COMMAND_LINE


def summarize(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A file that `identify` wrote.")],
    model_file: Annotated[
        str | None,
        Option("--model", metavar="FILE", help="The model that gave them, if not recorded."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        options.repeated("--prior", "LABEL=P", "A prior that they were given, if not recorded."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Estimate the mix of accents in a file of results."""
    from kouyin.batch.summarize import summarize

    mix = summarize(results, model=model_file, priors=options.priors(prior))
    if as_json:
        print_json(mix.to_dict(COMMAND_LINE))
        return
    if mix.shares:
        say("Shares, corrected for the model's errors, with 95% intervals")
        rows = [
            [label, *(interval(*astuple(own[label])) for own in (mix.shares, mix.shares_by_hours))]
            for label in mix.shares
        ]
        table(["", "of the speakers", "of the hours"], rows)
        say()
    for title, amounts in (("status", mix.statuses), ("reason for no answer", mix.reasons)):
        if ranked := sorted(amounts.items(), key=lambda item: -item[1].clips):
            rows = [[name, f"{a.clips:,}", f"{a.hours:,.2f}"] for name, a in ranked]
            table([title, "rows", "hours of speech"], rows)
            say()
    for each in mix.notices:
        say(each.worded(COMMAND_LINE))
    if mix.priors:
        say("To identify more audio of this kind:")
        say("  " + " ".join(f"--prior {shlex.quote(f'{k}={p}')}" for k, p in mix.priors.items()))
