#!/usr/bin/env bash
# Whatever is public is kept for good, so the index must link each public name of C++, C and Python, and another page of
# the manual must describe each name that the headers put in namespace weft. The arguments are clang's flags.
set -euo pipefail
cd "$(dirname "$0")/.."

index=docs/names.md
status=0

# The names in the links of one section of the index. The languages share names, such as `sum`.
linked_under() {
  awk -v title="## $1" '/^## / { within = $0 == title } within' "$index" | grep -oE '\[[^]]*\]\(' | grep -oE "\`\w+\`" | tr -d '`'
}

# Takes a section's title and its names. With no names, the way in which they are found has broken.
require_in_index() {
  local linked name
  linked=$(linked_under "$1") || true
  [[ $2 ]] || { echo "found no public names for '$1'" >&2 && status=1; }
  for name in $2; do
    grep -qx "$name" <<<"$linked" && continue
    echo "$name is public, but $index does not link it under '$1'" >&2
    status=1
  done
}

exported_by() { awk '/^__all__/, /]/' "$1" | grep -oE '"\w+"' | tr -d '"'; }

# The words that match a pattern, in the code of some headers.
words_of() { sed 's|//.*||' "${@:2}" | grep -owE "$1" | grep -vE '^WEFT_(DETAIL_.*|.*_H)$' | sort -u; }

headers=(include/weft/*.hpp include/weft/*.cuh)
require_in_index Macros "$(words_of 'WEFT_\w+' "${headers[@]}" include/weft/version.h)"
# An op's first call is indexed by rule.
require_in_index 'C API' "$(words_of '(weft|WEFT)_\w+' include/weft/weft.h | sed 's/_get_workspace_size$//' | sort -u)"
require_in_index Python "$(exported_by python/weft/__init__.py)"
require_in_index PyTorch "$(exported_by python/weft/torch/__init__.py)"

echo '#include <nccl.h>' | clang++-22 -E -x c++ -w "$@" - &>/dev/null || headers=("${headers[@]/*nccl.hpp/include/weft/view.hpp}")
names=$(printf '#include "%s"\n' "${headers[@]}" |
  clang++-22 -x cuda --cuda-host-only -nocudalib -w -fsyntax-only -Xclang -ast-list "$@" - |
  sed -nE '/^weft::detail$/d; s/^weft::([a-z_0-9]+)$/\1/p' | sort -u)
require_in_index C++ "$names"

pages=(README.md)
for page in docs/*.md; do [[ $page == "$index" ]] || pages+=("$page"); done
for name in $names; do
  # A norm's arguments, backward and scratch size are described by rule.
  stem=$(sed -E '/_norm/ s/(_backward)?(_args|_scratch_bytes)?$//' <<<"$name")
  grep -qE "(\`|weft::)($name|$stem)\b" "${pages[@]}" && continue
  echo "weft::$name is public, but no page of the manual other than the index describes it" >&2
  status=1
done
exit $status
