#!/bin/sh
# Usage: require.sh PROGRAM...
# Installs those programs that are not on PATH, with apt or Homebrew.
set -eu

missing=
for program in "$@"; do
    command -v "$program" > /dev/null || missing="$missing $program"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
if command -v apt-get > /dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
elif command -v brew > /dev/null; then
    brew install $(echo "$missing" | sed 's/redis-server/redis/')
else
    echo "Found neither apt nor Homebrew: install$missing with this system's package manager." >&2
    exit 1
fi
