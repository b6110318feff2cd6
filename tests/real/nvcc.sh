#!/bin/bash
# Installs a real toolkit with nvcc, and builds a program with it, by hand and through CMake.
# It downloads about 2.5 GB. Usage: nvcc.sh PATH_TO_CUDAENV cuda-X.Y [more options for install]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cudaenv=$(realpath "${1:?give the path of the cudaenv binary}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CUDAENV_HOME=$scratch/store
"$cudaenv" install "${@:2}" --full --name compiler --platform linux-64 --yes
eval "$("$cudaenv" env compiler)"
cd "$scratch"

nvcc -arch=sm_75 "$here/uses_libraries.cu" -lcublas -lcudnn -o by-hand
./by-hand
cmake -S "$here" -B build >/dev/null
cmake --build build >/dev/null
build/uses_libraries
