#!/usr/bin/env bash
# Serves the newest version in a folder of exports with TF Serving: in its container, or with
# tensorflow_model_server where that is installed. See docs/serving.md.
set -euo pipefail

usage="usage: [MODEL_NAME=model] [REST_PORT=8501] [GRPC_PORT=8500] [IMAGE=...] $0 [--dry-run] RUN_OR_EXPORTS"
name=${MODEL_NAME:-model}
rest_port=${REST_PORT:-8501}
grpc_port=${GRPC_PORT:-8500}
image=${IMAGE:-tensorflow/serving:2.19.1}

fail() {
  echo "error: $1" >&2
  exit 2
}

dry_run=false
case ${1:-} in
  -h | --help) echo "$usage" && exit ;;
  --dry-run) dry_run=true && shift ;;
esac
[[ $# -eq 1 ]] || fail "$usage"
[[ -d $1 ]] || fail "$1: no such folder; name a run folder, or its export/"
base=$(CDPATH='' cd -- "$1" && pwd)
[[ -f $base/saved_model.pb ]] && fail "$1: is one version; name the folder that holds it"
[[ -d $base/export ]] && base=$base/export
graphs=("$base"/[0-9]*/saved_model.pb)
[[ -f ${graphs[0]} ]] || fail "$1: holds no numbered export; run zoo export first"

flags=("--model_name=$name")
if command -v tensorflow_model_server >/dev/null; then
  echo "warning: tensorflow_model_server listens on every address, and has no login" >&2
  command=(tensorflow_model_server "--port=$grpc_port" "--rest_api_port=$rest_port"
    "${flags[@]}" "--model_base_path=$base")
else
  # Docker reads --mount as a line of CSV.
  quote='"'
  command=(docker run --rm --init
    "--publish=127.0.0.1:$grpc_port:8500" "--publish=127.0.0.1:$rest_port:8501"
    "--mount=type=bind,\"source=${base//$quote/$quote$quote}\",target=/exports,readonly"
    --entrypoint=tensorflow_model_server "$image" --port=8500 --rest_api_port=8501
    "${flags[@]}" --model_base_path=/exports)
fi

if $dry_run; then
  printf '%q ' "${command[@]}"
  echo
  exit
fi
command -v "${command[0]}" >/dev/null ||
  fail "neither tensorflow_model_server nor docker is installed; zoo serve needs neither"
exec "${command[@]}"
