#!/usr/bin/env bash
# Installs the Python package of the commit that is checked out in each way that a user can, and runs
# its tests on the wheel, outside the checkout.
#
# usage: check-python.sh PYTHON TRIDENT, where PYTHON has PyTorch, torchvision, transformers, pytest and hatchling.
set -euo pipefail

python=$1
export TRIDENT_TEST_BINARY=$2
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clone="$work/my clones/trident"
git -c advice.detachedHead=false clone --quiet "$root" "$clone"
cd "$work"
pip() { "$python" -m pip --quiet "$1" --no-index --no-deps --no-build-isolation --no-cache-dir "${@:2}"; }
export PIP_ROOT_USER_ACTION=ignore
works() { PYTHONPATH=$work/$1 PATH=/nowhere "$python" -c "import torch; assert torch.compile(lambda x: x + 1, backend='trident')(torch.ones(1)).item() == 2"; }
refused() { ! pip wheel "$clone/python" >refusal 2>&1 && grep "needs $1" refusal; }

echo "== without Go, or a C compiler"
PATH=/nowhere "$python" -m pip wheel --no-index --no-deps --no-build-isolation "$clone/python" >refusal 2>&1 && exit 1
grep "needs Go" refusal
CC=no-such-compiler refused "a C compiler"

echo "== from a clone, and from a git URL"
pip install --target from-clone "$clone/python"
works from-clone
pip install --target from-git "git+file://$root@$(git -C "$clone" rev-parse HEAD)#subdirectory=python"
works from-git

echo "== from a wheel"
pip wheel "$clone/python"
pip install --target from-wheel trident_compiler-*.whl
works from-wheel
PYTHONPATH=$work/from-wheel OMP_NUM_THREADS=1 "$python" -m pytest --quiet "$clone/python"
