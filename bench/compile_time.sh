#!/usr/bin/env bash
# The CPU time to compile for sm_90, with no cache: a user's file, by its best of three, and the libraries.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export CCACHE_DISABLE=1

cpu_seconds() {
  local TIMEFORMAT='%U %S'
  { time "$@" >&3 2>&3; } 3>&2 2>&1 | awk '{ print $1 + $2 }'
}
report() { printf '%-58s %9.1f s\n' "$@"; }

echo '#include <cub/block/block_reduce.cuh>' >"$work/only_cub.cu"
for file in "$root"/bench/one_{map,normalize}.cu "$work/only_cub.cu"; do
  times=$(for _ in 1 2 3; do
    cpu_seconds nvcc -std=c++20 -O3 -arch=sm_90 --extended-lambda -I"$root/include" -c "$file" -o "$work/out.o"
  done)
  report "nvcc on $(basename "$file")" "$(sort -n <<<"$times" | head -n 1)"
done

cmake -S "$root" -B "$work/build" -G Ninja -DBUILD_TESTING=OFF -DCMAKE_CUDA_ARCHITECTURES=90 >/dev/null
for step in "weft_core:weft::core" "weft:and the norms, for weft::weft" "weft_c:and the C library"; do
  seconds=$(cpu_seconds ninja --quiet -C "$work/build" -j "$(nproc)" "${step%%:*}")
  report "${step#*:}" "$seconds"
done
