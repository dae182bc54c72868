#!/usr/bin/env bash
# Trains on this machine, first installing Estimator Zoo into .venv if it is not there.
# Every argument goes to zoo.train: launch/local.sh --model=mnist_cnn
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

if [[ ! -x $venv/bin/zoo ]]; then
  echo "Installing into $venv; TensorFlow is a large download." >&2
  "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root"
fi
exec "$venv/bin/python" -m zoo.train "$@"
