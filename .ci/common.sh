# What the scripts in this folder share. They run on Debian.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The test hosts, the libraries that Qt and PortAudio load, and the training recipe's sounds.
test_programs=(
    lua5.4 lua-check mujs liblo-tools puredata-core jackd2 sndfile-programs libportaudio2
    libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 fonts-dejavu-core
    ardour dpf-source gcc
    fluidr3mono-gm-soundfont sonic-pi-samples espeak-ng flite openttd-openmsx
)

# Installed without its own dependencies, as those are for playback.
tinysoundfont="tinysoundfont>=0.3.7,<1"

# Sets $work to the folder that is named, which is kept, or else to a temporary one.
use_work_folder() {
    if [ -n "${RETIMBRE_CI_WORK:-}" ]; then
        work=$RETIMBRE_CI_WORK/$(basename "$0")
        mkdir -p "$work"
        work=$(realpath "$work")
    else
        work=$(mktemp -d)
        trap 'rm -rf "$work"' EXIT
    fi
    unset PYTHONPATH # the tests are to find the wheel, and not the sources
}

apt_install() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" = $# ] && return
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

uv() {
    if [ ! -x "$work/tools/bin/uv" ]; then
        python3 -m venv "$work/tools"
        "$work/tools/bin/pip" install --quiet uv
    fi
    "$work/tools/bin/uv" --quiet "$@"
}

# Sets $wheel. It is built from a copy, since setuptools would pack what an earlier build left in the tree.
build_wheel() {
    rm -rf "$work/source" "$work/wheel"
    mkdir "$work/source"
    git ls-files -z --cached --others --exclude-standard | tar -c --null -T - --ignore-failed-read | tar -x -C "$work/source"
    uv build --wheel --out-dir "$work/wheel" "$work/source"
    wheel=$(echo "$work"/wheel/*.whl)
}

# One process for each core, with one thread each. The tests of a file stay together, as they share engines and models.
pytest_on_all_cores() {
    local cores
    cores=$(env -u OMP_NUM_THREADS nproc)
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 pytest --numprocesses "$cores" --dist loadfile "$@"
}
