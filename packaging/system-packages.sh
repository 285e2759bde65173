#!/bin/sh
# Installs whichever of the named Debian packages are missing. Other systems bring their own.
set -eu
command -v apt-get >/dev/null || exit 0

missing=""
for package in "$@"; do
    # Newer releases add "t64" to some names.
    dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Installing system packages:$missing"
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
