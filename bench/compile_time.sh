#!/usr/bin/env bash
# Times nvcc on a file with one custom map, and on one that only includes a CUB header. Each gets its best of three.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
echo '#include <cub/block/block_reduce.cuh>' >"$work/only_cub.cu"

for file in "$root/bench/one_map.cu" "$work/only_cub.cu"; do
  best=
  for _ in 1 2 3; do
    start=$(date +%s%3N)
    nvcc -std=c++20 -O3 -arch=sm_90 --extended-lambda -I"$root/include" -c "$file" -o "$work/out.o"
    took=$(($(date +%s%3N) - start))
    ((took >= ${best:-took + 1})) || best=$took
  done
  printf '%-58s %9d ms\n' "nvcc for sm_90 on $(basename "$file")" "$best"
done
