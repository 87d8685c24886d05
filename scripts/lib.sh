# shellcheck shell=bash
# Shared by the scripts: moves to the checkout, and gets the programs that they need.

set -euo pipefail
case ${ONCEWORD_DEV_DIR:-/} in /*) ;; *) ONCEWORD_DEV_DIR=$PWD/$ONCEWORD_DEV_DIR ;; esac
case ${ONCEWORD_RELEASED_BINARIES:-/} in /*) ;; *) ONCEWORD_RELEASED_BINARIES=$PWD/$ONCEWORD_RELEASED_BINARIES ;; esac
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# One line for each name that `need` takes. A dash means that there is no fitting package.
#   name             conda-forge       Debian
packages='
    chromium         -                 chromium
    curl             curl              curl
    dnsmasq          -                 dnsmasq-base
    docker-compose   docker-compose    -
    fakeroot         -                 fakeroot
    firefox          -                 firefox-esr
    helm             kubernetes-helm   -
    jq               jq                jq
    jsonnet          -                 jsonnet
    libpq            libpq             libpq-dev
    mailpit          mailpit           -
    nginx            -                 nginx
    node             nodejs            -
    openssl          openssl           openssl
    pgbouncer        -                 pgbouncer
    postfix          -                 postfix
    postgres         postgresql        postgresql
    prometheus       prometheus        prometheus
    promtool         -                 prometheus
    python3          python            python3
    python-3.12+     python=3.13       python3-venv
    rabbitmq-server  rabbitmq-server   rabbitmq-server
    sasl-plain       -                 libsasl2-modules
    saslpasswd2      -                 sasl2-bin
    shellcheck       shellcheck        shellcheck
    systemd-analyze  -                 systemd
    tinyproxy        -                 tinyproxy-bin
'

# crates/testkit/src/programs.rs looks in the same places. Root's cache is outside its home, because
# PostgreSQL then runs as another user.
if ((EUID == 0)); then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
cache=${ONCEWORD_CACHE_DIR:-$cache/onceword}

say() { printf '==> %s\n' "$*" >&2; }

# need NAME...: gets each, or ends the script by saying what is left to install.
need() {
    want "$@" && return
    say "Still missing: ${missing[*]}. Put each on PATH, for example like this:"
    local name debian
    for name in "${missing[@]}"; do
        debian=$(package "$name" 3)
        echo "    $name: ${debian:+sudo apt-get install }${debian:-from its makers; Debian has no fitting package}" >&2
    done
    [[ $(conda_client) ]] || say "Or install micromamba, and this script gets what conda-forge has, without root."
    exit 1
}

# want NAME...: gets what it can. Fails if any is left, and lists those in `missing`.
want() {
    find_missing "$@" && return
    from_conda_forge "${missing[@]}"
    find_missing "$@" && return
    from_apt "${missing[@]}"
    find_missing "$@"
}

# Replaces this script with a command of crates/xtask: run_xtask [--release] -- ARGUMENT...
run_xtask() {
    say "Building. The first time takes a few minutes."
    exec cargo run --locked --bin xtask "$@"
}

install_modules() { npm --prefix "$1" ci --ignore-scripts --no-audit --no-fund; }

# Makes target/python, with the pinned packages of the Python client's tests, unless it is up to date.
install_python_packages() {
    local pins=clients/python/requirements.txt
    cmp -s "$pins" target/python/requirements.txt && target/python/bin/python -c '' && return
    need python-3.12+
    "$recent_python" -m venv --clear target/python
    target/python/bin/pip install --quiet --no-compile --no-deps --requirement "$pins"
    cp "$pins" target/python
}

package() { awk -v name="$1" -v column="$2" '$1 == name && $column != "-" { print $column }' <<<"$packages"; }

conda_client() { type -P "${MAMBA_EXE:-micromamba}" || type -P mamba || type -P "${CONDA_EXE:-conda}" || true; }

find_missing() {
    local folder name
    for folder in /usr/lib/postgresql/*/bin /usr/lib/rabbitmq/bin "$cache"/*/bin \
        /usr/sbin /usr/libexec/docker/cli-plugins; do
        if [[ -d $folder && :$PATH: != *:"$folder":* ]]; then PATH+=:$folder; fi
    done
    missing=()
    for name; do
        case $name in
        chromium) find_chromium ;;
        firefox) find_firefox ;;
        libpq) link_libpq ;;
        node) prefer_recent_node ;;
        postgres) has_postgres ;;
        python-3.12+) find_recent_python ;;
        sasl-plain) compgen -G '/usr/lib*/*/sasl2/libplain.so*' >/dev/null || compgen -G '/usr/lib*/sasl2/libplain.so*' >/dev/null ;;
        *) type -P "$name" >/dev/null ;;
        esac || missing+=("$name")
    done
    ((${#missing[@]} == 0))
}

find_chromium() {
    CHROMIUM=$(type -P "${CHROMIUM:-chromium}" || type -P chromium-browser || type -P google-chrome) && export CHROMIUM
}

find_firefox() {
    FIREFOX=$(type -P "${FIREFOX:-firefox-esr}" || type -P firefox) && export FIREFOX
}

# ESLint needs Node 20.19, 22.13 or 24, and an older one may come first on PATH.
prefer_recent_node() {
    local node is_recent='const [major, minor] = process.versions.node.split(".").map(Number);
        process.exit(major >= 24 || minor >= { 20: 19, 22: 13 }[major] ? 0 : 1)'
    while read -r node; do
        if [[ ! -x ${node%/*}/npm ]] || ! "$node" -e "$is_recent"; then continue; fi
        [[ $node == "$(type -P node)" ]] || PATH=${node%/*}:$PATH
        return 0
    done < <(type -aP node)
    return 1
}

# Django needs Python 3.12, and an older one may come first on PATH.
find_recent_python() {
    while read -r recent_python; do
        "$recent_python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && return
    done < <(type -aP python3)
    return 1
}

# Root runs PostgreSQL as another user, who must be able to reach it.
has_postgres() {
    local path
    while read -r path; do
        ((EUID == 0)) || return 0
        path=$(realpath "$path")
        while [[ $path && $(find "$path" -maxdepth 0 -perm -o+x) ]]; do path=${path%/*}; done
        [[ $path ]] || return 0
    done < <(type -aP postgres)
    return 1
}

# A libpq outside the linker's own folders is named to cargo, and recorded in the binaries.
link_libpq() {
    local pg_config folder
    if [[ ${PQ_LIB_DIR:-} || $(cc -print-file-name=libpq.so) == /* ]]; then return; fi
    while read -r pg_config; do
        folder=$("$pg_config" --libdir 2>/dev/null) || continue
        [[ -e $folder/libpq.so || -e $folder/libpq.dylib ]] || continue
        export PQ_LIB_DIR=$folder RUSTFLAGS="${RUSTFLAGS:-} -C link-arg=-Wl,-rpath,$folder"
        return
    done < <(type -aP pg_config)
    return 1
}

# Each package has an environment of its own, which is linked into the cache only once it is whole.
from_conda_forge() {
    local client name package
    client=$(conda_client)
    for name; do
        package=$(package "$name" 2)
        [[ $client && $package ]] || continue
        say "Installing $package from conda-forge into $cache"
        (
            umask 022
            folder=$cache/environments/$package.$$
            trap 'rm -rf "$folder"' EXIT
            mkdir -p "$cache/environments" &&
                "$client" create --yes --prefix "$folder" --override-channels --channel conda-forge "$package" &&
                ln -sfn "$folder" "$cache/$package" && trap - EXIT
        ) >&2 || say "conda-forge did not give $package."
    done
}

from_apt() {
    local name package wanted=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for name; do
        package=$(package "$name" 3)
        if [[ $package ]]; then wanted+=("$package"); fi
    done
    if ((${#wanted[@]} == 0)) || ! type -P apt-get >/dev/null; then return; fi
    if ((EUID != 0)); then
        type -P sudo >/dev/null || return 0
        as_root=(sudo "${as_root[@]}")
    fi
    say "Installing ${wanted[*]} with apt. Debian may start a server as a system service; Onceword starts its own."
    # Left to itself, Postfix would start as this machine's mail server, and replace any other.
    if [[ " ${wanted[*]} " == *" postfix "* ]]; then
        "${as_root[@]}" debconf-set-selections <<<"postfix postfix/main_mailer_type select No configuration"
    fi
    local apt=("${as_root[@]}" apt-get -o DPkg::Lock::Timeout=600)
    "${apt[@]}" update >&2 || say "apt could not update all its lists."
    "${apt[@]}" install --yes --no-install-recommends --no-remove "${wanted[@]}" >&2 || say "apt did not install ${wanted[*]}."
}

for tool in cargo cc; do
    type -P "$tool" >/dev/null && continue
    say "$tool is missing. Install Rust (https://rustup.rs) and a C compiler (Debian: build-essential)."
    exit 1
done
