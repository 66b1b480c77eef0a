#!/bin/sh
# Installs this checkout for the current user. It needs Python 3.9 or newer, and neither pip nor a network.
# PREFIX (default: ~/.local) says where, and PYTHON which interpreter.
set -eu
exec "${PYTHON:-python3}" "$(dirname "$0")/install.py" "${PREFIX:-$HOME/.local}"
