#!/usr/bin/env bash
# Format, lint and types, for all the code. It needs clang-format-22, clang-tidy-22 and shellcheck.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
# shellcheck source=tools/setup.sh
source tools/setup.sh
need_toolchain
need_doctest
need_mpi
need_sanitizers
need_torch
# A new release of either finds new things, and should not fail an unrelated change.
[[ -x $tools/lint/bin/ruff ]] || pip_install lint 'ruff==0.17.*' 'mypy==2.5.*'

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

files '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs clang-format-22 --dry-run --Werror
shellcheck -x run tools/*.sh bench/*.sh tests/build/package/*.sh tests/runtime/*.sh .ci/run
"$tools/lint/bin/ruff" format --check .
"$tools/lint/bin/ruff" check .
"$python" tools/check_includes.py
for folder in python/weft bench tools examples/pytorch_extension; do
  MYPYPATH=python "$tools/lint/bin/mypy" --python-executable "$python" "$folder"
done

# clang-tidy cannot read nvcc's command lines, so it gets its own. Headers are checked through the files that use them.
cuda=$(dirname "$(dirname "$(command -v nvcc)")")
flags=(-std=c++20 -Iinclude -isystem "$cuda/include" -isystem "$cuda/include/cccl" -isystem "$tools/doctest/include"
  -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS)
for folder in $("$python" -c 'from torch.utils.cpp_extension import include_paths; print(*include_paths())') \
  $("$python" -c 'import nanobind, sysconfig; print(nanobind.include_dir(), sysconfig.get_path("include"))'); do
  flags+=(-isystem "$folder")
done
cmake -Dweft_dlpack_dir="$tools/dlpack" -DWEFT_TORCH_PYTHON="$python" -P cmake/dlpack.cmake
flags+=(-isystem "$tools/dlpack")
for word in $("${MPI_HOME:+$MPI_HOME/bin/}mpicxx" -show); do
  if [[ $word == -I* ]]; then flags+=(-isystem "${word#-I}"); fi
done
cuda_flags=(-x cuda --cuda-host-only --cuda-path="$cuda" --cuda-gpu-arch=sm_80 -nocudalib -Wno-unknown-cuda-version)
each() { xargs -P "$(nproc)" -I{} "$@"; }
tidy() { each clang-tidy-22 --quiet {} -- "${flags[@]}" "$@"; }
status=0

# Each of the engine's headers compiles alone. The tests do the same for the public ones.
alone() { each clang++-22 -fsyntax-only -w "${flags[@]}" "$@" {}; }
files 'include/weft/engine/*.hpp' | alone -x c++ || status=1
files 'include/weft/engine/*.cuh' | alone "${cuda_flags[@]}" || status=1

# Most of a small file's time goes to the standard headers, so each folder of the compiled layer is read as one file.
rm -rf "$tools/folders" && mkdir "$tools/folders"
for folder in detail/*/; do
  files "$folder*.cpp" | sed "s|.*|#include \"$root/&\"  // NOLINT(bugprone-suspicious-include)|" \
    >"$tools/folders/$(basename "$folder").cpp"
done

unreadable=()
echo '#include <nccl.h>' | "${CXX:-g++}" -E -x c++ "${flags[@]}" - &>/dev/null || unreadable=(':!*/nccl_test.cpp')
files '*.c' | tidy -std=c11 -DWITH_CUDA -DPROJECT_VERSION=WEFT_VERSION+0 || status=1
{ files '*.cpp' ':!detail' "${unreadable[@]}" && printf '%s\n' "$tools"/folders/*.cpp; } |
  tidy '-DWEFT_PYTHON_VERSION="0"' || status=1
files '*.cu' | tidy "${cuda_flags[@]}" || status=1
tools/check_names.sh "${flags[@]}" --cuda-path="$cuda" || status=1
exit $status
