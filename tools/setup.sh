# shellcheck shell=bash
# Finds the tools that ./run needs, and installs the missing ones under build/tools: from conda-forge where there is a
# micromamba, mamba or conda, and otherwise from PyPI. Only g++ and Python then come from the system's packages.

tools=${root:?}/build/tools
conda=$(command -v micromamba mamba conda | head -n 1 || true)
python=

say() { echo "weft: $*" >&2; }
has() { command -v "$1" >/dev/null; }
has_gpu() { [[ -e /dev/nvidiactl || -e /dev/dxg ]]; }

conda_install() {
  local prefix=$tools/$1 verb=create
  shift
  say "installing $* from conda-forge into $prefix"
  [[ -d $prefix/conda-meta ]] && verb=install
  "$conda" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

system_install() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  has apt-get || { say "please install $*, or micromamba, and run this again" && exit 1; }
  say "installing $* with apt-get"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
}

pip_install() {
  local prefix=$tools/$1
  shift
  python3 -c 'import ensurepip' 2>/dev/null || system_install python3-venv
  say "installing $* from PyPI into $prefix"
  [[ -x $prefix/bin/pip ]] || python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet "$@"
}

# What was installed here comes first, since it stands in for something absent or too old.
use_installed_tools() {
  local folder
  for folder in "${CUDA_HOME:-/usr/local/cuda}/bin" "$tools"/pypi/lib/python*/site-packages/nvidia/cu13/bin; do
    if ! has nvcc && [[ -x $folder/nvcc ]]; then PATH=$PATH:$folder; fi
  done
  PATH=$tools/conda/bin:$tools/pypi/bin:$PATH
  for folder in "$tools"/conda/bin/*-conda-linux-gnu-g++; do
    [[ -x $folder ]] || continue
    export CXX=${CXX:-$folder} CUDAHOSTCXX=${CUDAHOSTCXX:-$folder}
    # Otherwise conda's linker cannot find the libstdc++ that libweft_c needs, when it links a C program.
    local search=-Wl,-rpath-link,$tools/conda/lib
    [[ ${LDFLAGS:-} == *"$search"* ]] || export LDFLAGS="${LDFLAGS:+$LDFLAGS }$search"
  done
}

has_cmake() { has cmake && printf '3.25\n%s\n' "$(cmake --version | awk 'NR == 1 { print $3 }')" | sort --check=quiet -V; }

# The wheels lack the names by which CMake and nvcc look for the runtime.
install_cuda_wheels() {
  pip_install pypi 'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,curand]==13.0.*'
  local home=("$tools"/pypi/lib/python*/site-packages/nvidia/cu13)
  ln -sfn lib "${home[0]}/lib64"
  ln -sf libcudart.so.13 "${home[0]}/lib/libcudart.so"
}

need_toolchain() {
  use_installed_tools
  local missing=()
  has_cmake || missing+=(cmake)
  has ninja || missing+=(ninja)
  if [[ $conda ]]; then
    has nvcc || missing+=(cuda-version=13.0 cuda-nvcc=13.0 cuda-cudart-dev cuda-cccl libcurand-dev)
    if ! has nvcc || ! has "${CXX:-g++}"; then missing+=("gxx_linux-$(uname -m | sed s/x86_//)=14"); fi
    ((${#missing[@]} == 0)) || conda_install conda "${missing[@]}"
  else
    has "${CXX:-g++}" || system_install g++
    ((${#missing[@]} == 0)) || pip_install pypi "${missing[@]}"
    has nvcc || install_cuda_wheels
  fi
  use_installed_tools
  local nvcc
  nvcc=$(command -v nvcc)
  if [[ $nvcc == "$tools"/* ]]; then export CUDA_HOME=${nvcc%/bin/nvcc}; fi # PyTorch extensions look there first.
  say "using $nvcc, $(command -v "${CXX:-g++}") and $(command -v cmake)"
}

# Without conda or root, it is left to CMake to fetch.
need_doctest() {
  export CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$tools/doctest
  if [[ -d $tools/doctest/include ]] || "${CXX:-g++}" -E -x c++ - <<<'#include <doctest/doctest.h>' &>/dev/null; then return; fi
  if [[ $conda ]]; then
    conda_install doctest doctest
  elif ((EUID == 0)) && has apt-get; then
    system_install doctest-dev
  fi
}

# A launcher and a library from different MPIs do not work together, so MPI_HOME gives CMake both.
need_mpi() {
  if has mpiexec && has mpicxx && [[ ! -x $tools/mpi/bin/mpiexec ]]; then return; fi
  if [[ ! -x $tools/mpi/bin/mpiexec ]]; then
    if [[ $conda ]]; then conda_install mpi mpich; else pip_install mpi mpich; fi || return
  fi
  export MPI_HOME=$tools/mpi MPICH_CXX=${CXX:-g++}
}

need_sanitizers() {
  if has clang++-22 && [[ -e $(clang++-22 -print-resource-dir)/include/fuzzer ]]; then return; fi
  system_install clang-22 libclang-rt-22-dev
}

# Sets $python to the first Python in which the statement $1 succeeds.
find_python() {
  for python in "${WEFT_PYTHON:-python3}" "$tools/torch/bin/python" "$tools/cuda-torch/bin/python"; do
    if "$python" -c "$1" &>/dev/null; then python=$(command -v "$python") && return; fi
  done
  return 1
}

need_torch() {
  find_python 'import nanobind, pytest, setuptools, skimage, sklearn, torch; torch.Tensor.__dlpack_c_exchange_api__' && return
  local others=(nanobind pytest scikit-image scikit-learn setuptools)
  if [[ $conda ]]; then
    conda_install torch python=3.12 'pytorch-cpu>=2.10' pip "${others[@]}"
  else
    python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null || system_install python3-dev
    pip_install torch 'torch>=2.10' "${others[@]}"
  fi
  python=$tools/torch/bin/python
}

need_cuda_torch() {
  has_gpu || { say "the benchmark needs a GPU, and there is none" && exit 1; }
  find_python 'import torch; assert torch.version.cuda' && return
  pip_install cuda-torch torch numpy matplotlib nvidia-cudnn-frontend
  python=$tools/cuda-torch/bin/python
}
