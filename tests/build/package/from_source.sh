#!/usr/bin/env bash
# Gets weft by the routes that compile it anew, outside the checkout, and runs a job from each.
# $1 is a Python with PyTorch. The other arguments pick routes, and none means all four.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
python=$1
shift
known=(add_subdirectory FetchContent wheel git)
(($# > 0)) || set -- "${known[@]}"
for route; do
  [[ " ${known[*]} " == *" $route "* ]] || { echo "weft: '$route' is not one of the routes: ${known[*]}" >&2 && exit 2; }
done

work=$(mktemp -d -t weft.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$here/snapshot.sh" weft
cp "$here/job.py" .

subproject() {
  cmake -DSOURCE="$here/../../.." -DGENERATOR=Ninja -DCXX="${CXX:-g++}" -DNVCC="$(command -v nvcc)" -DROUTE="$route" \
    -DWITH_KERNELS="$1" -DWITH_NORMS=ON -DBUILDS=ON -P "$here/subproject.cmake"
}

install_and_run() {
  "$python" -m pip install --target "$route" "$1"
  PYTHONPATH=$work/$route "$python" job.py
}

for route; do
  echo "weft: building by $route"
  case $route in
    add_subdirectory) subproject OFF ;;
    FetchContent) subproject ON ;;
    wheel)
      "$python" -m pip wheel --wheel-dir wheels ./weft
      install_and_run wheels/weft_cuda-*.whl
      ;;
    git) install_and_run "git+file://$work/weft" ;;
  esac
done
echo "weft: the job ran from each of: $*"
