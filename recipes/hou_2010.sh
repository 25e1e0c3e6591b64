#!/usr/bin/env bash
# Tables 1 to 3 of Hou et al. (2010), for an owner of the 863 accent corpus.
#
#   recipes/hou_2010.sh TRAIN TEST [option of kouyin evaluate...]
#
# TRAIN: 170 speakers (85 women) each of Shanghai and Chongqing, about 120 sentences a speaker.
# TEST: 30 other speakers (15 women) of each city, about 80 sentences a speaker.
# Both are corpora: folders city/speaker/clip.wav, tables, or any layout with --pattern.
set -euo pipefail
kouyin evaluate "$1" "$2" --hold-out "$2" --clips-per-speaker 120 \
    --method mfcc-gmm --method pitch-gmm --method gmm-svm "${@:3}"
