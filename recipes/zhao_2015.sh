#!/usr/bin/env bash
# Tables 1 and 2 of Zhao et al. (2015), for an owner of the RASC863 corpus.
#
#   recipes/zhao_2015.sh CORPUS [option of kouyin evaluate...]
#
# CORPUS: one clip each of 800 speakers from Chongqing, Shanghai, Xiamen and Guangzhou, with their
# gender: a table, or folders with, say, --pattern '{label}/{gender}/{speaker}/*.wav'.
set -euo pipefail
protocol=("$@" --clips-per-speaker 1 --folds 2 --no-durations)
kouyin evaluate "${protocol[@]}" --method bag-of-phonemes \
    --sweep codewords=504,560,600,640,680,696,720,800 --sweep kernel=polynomial,linear
kouyin evaluate "${protocol[@]}" --method gmm-tokens \
    --sweep gaussians=32,64,96,128,256,384,512 --sweep kernel=polynomial,linear
