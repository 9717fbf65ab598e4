#!/usr/bin/env bash
# Makes the folder $1 a git repository with this checkout's files as they are now, on the branch main.
set -euo pipefail
root=$(cd "$(dirname "$0")/../../.." && pwd)
mkdir "$1"
cd "$1"
cp -r "$root"/{.gitignore,CMakeLists.txt,README.md,pyproject.toml,bench,cmake,detail,examples,include,python,tests} .
git init --quiet --initial-branch main
git add .
git -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message snapshot
