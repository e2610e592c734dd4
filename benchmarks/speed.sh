#!/bin/sh
# Usage: benchmarks/speed.sh DATA [RECBOLE_PYTHON]
# Every table of docs/performance.md, in about two hours on two otherwise idle cores.
# The stores stay in build/speed, and a second run reuses them.
set -eu

data=$1/diginetica
stores=build/speed
PATH=.venv/bin:$PATH

train() {
    store=$stores/$1
    shift
    [ -d "$store/versions" ] || nextclick train "$data/train.parquet" --store "$store" "$@" >&2
}

train default
others=
for model in sr-gnn tagnn fgnn gce-gnn-2hop; do
    train $model --model $model --epochs 1
    others="$others --model $stores/$model"
done
for items in 1000000 2000000; do
    shop=$stores/$items
    [ -d $shop/models/versions ] || python -m benchmarks.large_shop $stores/default $shop --n-items $items
    others="$others --large $shop/models $shop/events.parquet"
done

python -m benchmarks.serving $stores/default "$data/test.parquet" $others --plot build/latency.png
python -m benchmarks.training "$data" $stores/default ${2:+--recbole "$2"}
