#!/usr/bin/env bash
# check.sh FOLDER runs every model's export in TF Serving's C++ runtime, which it installs there.
set -euo pipefail

here=$(dirname "$0")
"$here/build.sh" "$1"
ZOO_CPP_RUNTIME=$(realpath "$1")/run_export \
  python -m pytest --quiet -n 2 -m '' -k cpp_runtime "$here/../zoo"
