#!/usr/bin/env bash
# build.sh FOLDER installs TF Serving's C++ runtime there with micromamba, and builds
# FOLDER/run_export with g++. The tests use that program if ZOO_CPP_RUNTIME names it.
set -euo pipefail

folder=$(realpath "$1")
if [[ ! -e $folder/lib/libtensorflow_cc.so ]]; then
  # Build 55, with a later Abseil, cannot find a node's attributes in any graph.
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge \
    'libtensorflow_cc=2.19.1=cpu*' 'libabseil<20260101' >/dev/null
fi
g++ -std=c++17 -DNDEBUG -w "$(dirname "$0")/run_export.cc" -o "$folder/run_export" \
  -I"$folder"/include{,/tensorflow/third_party{,/xla{,/third_party/tsl}}} \
  -L"$folder/lib" -Wl,-rpath,"$folder/lib" -Wl,--copy-dt-needed-entries \
  -ltensorflow_cc -ltensorflow_framework
