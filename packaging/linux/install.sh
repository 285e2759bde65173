#!/bin/sh
# Adds this folder's segladder to your applications menu and to ~/.local/bin. The folder stays where it is.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$HOME/.local/bin"
ln -sf "$here/segladder" "$HOME/.local/bin/segladder"
"$here/segladder" launcher
