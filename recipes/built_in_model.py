"""Rebuild the built-in Mandarin model, and print the figures of its card.

    python recipes/built_in_model.py COMMON_VOICE AISHELL_3 UNLABELLED --outside OTHER_LANGUAGES

Any number of corpora will do, the full public ones included. Labels may be regions, north and
south, or Common Voice's provinces. A clip with any other label only shapes the codebook.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import kouyin
from kouyin.cli.display import show_training
from kouyin.cli.evaluation_tables import show_evaluation
from kouyin.cli.terminal import progress_bars
from kouyin.corpus import read_corpora
from kouyin.errors import CorpusError
from kouyin.model.model import BUILT_IN

REGIONS = {
    "north": "beijing tianjin hebei shanxi shandong henan shaanxi gansu ningxia qinghai xinjiang "
    "inner-mongolia liaoning jilin heilongjiang",
    "south/southwest": "sichuan chongqing guizhou yunnan hubei",
    "south/lower-yangtze": "shanghai zhejiang jiangsu anhui",
    "south/southeast": "guangdong guangxi fujian taiwan hunan jiangxi hainan hong-kong macau",
    "south": "",
}
REGION_OF = {name: region for region, names in REGIONS.items() for name in (region, *names.split())}


def read(corpora):
    try:
        clips = read_corpora(corpora, kouyin.Layout(label="region"))
    except CorpusError:  # no corpus has that column
        clips = read_corpora(corpora)
    return [replace(clip, label=REGION_OF.get(clip.label)) for clip in clips]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--outside", type=Path, nargs="+", required=True)
    parser.add_argument("--out", type=Path, default=BUILT_IN["built-in"])
    parser.add_argument("--clips-per-speaker", type=int, default=40)
    parser.add_argument("--card", action="store_true", help="also cross-validate the recipe")
    args = parser.parse_args()
    clips = read(args.corpora)
    with progress_bars() as progress:
        options = {"clips_per_speaker": args.clips_per_speaker, "progress": progress}
        model = kouyin.train(clips, outside=args.outside, **options)
        model.save(args.out)
        show_training(model)
        if args.card:
            show_evaluation(kouyin.evaluate(clips, **options))


if __name__ == "__main__":
    main()
