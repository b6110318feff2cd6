#!/bin/bash
# Runs a cargo command for Windows, such as `cargo.sh clippy`. It needs MinGW's gcc.
# Where rustup has not added the target, the standard library is built from conda-forge's copy of its source.
set -euo pipefail
cd "$(dirname "$0")/../.."
target=x86_64-pc-windows-gnu
flags=(--package cudaenv --target "$target" --target-dir target/windows/build)
sysroot=$(rustc --print sysroot)

if [ ! -d "$sysroot/lib/rustlib/$target" ]; then
    version=$(rustc --version | cut -d' ' -f2)
    own=$PWD/target/windows/rust-$version
    export RUSTC_BOOTSTRAP=1
    # rustc takes its sysroot from where its library was loaded, and under `cargo xtask` rustup's is on this path.
    export LD_LIBRARY_PATH=$own/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    if [ ! -e "$own/ready" ]; then
        rm -rf "$own"
        micromamba create --yes --quiet --no-deps --prefix "$own" --override-channels --channel conda-forge "rust-src=$version"
        cp -a "$sysroot/bin" "$sysroot/lib" "$own"
        mkdir -p "$own/lib/rustlib/$target/lib"
        for part in rsbegin rsend; do
            "$own/bin/rustc" --target "$target" --emit obj -o "$own/lib/rustlib/$target/lib/$part.o" \
                "$own/lib/rustlib/src/rust/library/rtstartup/$part.rs"
        done
        touch "$own/ready"
    fi
    PATH=$own/bin:$PATH
    export RUSTC=$own/bin/rustc
    flags+=(-Zbuild-std)
fi
exec cargo "$1" "${flags[@]}" "${@:2}"
