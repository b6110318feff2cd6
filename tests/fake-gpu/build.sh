#!/bin/sh
# Builds the simulated driver into OUT_DIR/lib and OUT_DIR/bin.
set -eu
src=$(dirname "$0")
out=${1:?usage: build.sh OUT_DIR}
mkdir -p "$out/lib" "$out/bin"
library() { ${CC:-cc} -shared -fPIC -O2 -Wall -Wextra -Wl,-soname,"$2" -o "$out/lib/$2" "$src/$1"; }
library cuda.c libcuda.so.1
library nvml.c libnvidia-ml.so.1
${CC:-cc} -O2 -Wall -Wextra -o "$out/bin/load-libraries" "$src/load-libraries.c" -ldl
cp "$src/nvidia-smi" "$out/bin/"
