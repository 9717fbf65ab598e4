#!/usr/bin/env bash
# Runs a test program under racecheck. $1 is compute-sanitizer, and the rest is the program's command line.
set -euo pipefail
sanitizer=$1
shift
"$@" --quiet # It exits with 77 if there is no GPU.

# The sanitizer's exit status can be 0 after a crash, so the report decides.
report=$("$sanitizer" --tool racecheck --print-limit 10 "$@" 2>&1) || true
echo "$report"
[[ $report == *"Status: SUCCESS"* && $report == *"RACECHECK SUMMARY: 0 hazards"* ]]
