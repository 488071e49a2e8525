#!/usr/bin/env bash
# Installs what the tests need, then runs them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# A virtual display, and the libraries that Qt and software OpenGL link to.
packages=(
  xvfb xauth fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri
  libglib2.0-0 libx11-xcb1 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1
  libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xfixes0 libxkbcommon-x11-0
)
python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
if command -v apt-get >/dev/null && ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}" >/dev/null
fi

[ -d .venv ] || python3 -m venv .venv
.venv/bin/python -m pip install --quiet uv
.venv/bin/uv pip install --quiet --compile-bytecode --python .venv --requirements requirements.lock --editable .

display=()
if [ "$(uname)" = Linux ]; then
  display=(xvfb-run --auto-servernum --server-args="-screen 0 1600x1000x24")
fi
exec ${display[@]+"${display[@]}"} .venv/bin/python -m pytest "$@"
