#!/bin/sh
# Usage: install-cpu-torch.sh PYTHON
# On Linux the default torch wheel pulls in several GB of CUDA. This installs the pinned version's
# CPU build ahead of it: from pip's own sources if they have one, else through uv, which knows
# where PyTorch publishes it. If both fail, the next `pip install` takes the default wheel.
set -eu

python=$1
constraints=$(dirname "$0")/../constraints.txt
torch=$(grep '^torch==' "$constraints")

[ "$(uname)" = Linux ] || exit 0
"$python" -m pip freeze | grep -q "^$torch" && exit 0

echo "Installing the CPU build of $torch" >&2
"$python" -m pip install --quiet --no-deps "$torch+cpu" 2> /dev/null && exit 0
"$python" -m pip install --quiet uv \
    && "$python" -m uv pip install --python "$python" --no-deps --torch-backend cpu "$torch" \
    && exit 0
echo "No CPU build of torch is in reach; the default one is several GB." >&2
