# Shared by the scripts beside it, which set $root first. Each step does nothing when nothing is missing.

venv=$root/.venv

say() { printf '%s\n' "$*" >&2; }
fail() { say "Error: $*"; exit 1; }
have() { (PATH=$PATH:/usr/sbin:/sbin; command -v "$1") >/dev/null 2>&1; }

apt_install() {
    have apt-get || fail "This system has no apt. Install these yourself, and retry: $*"
    sudo=
    if [ "$(id -u)" != 0 ]; then
        have sudo || fail "Installing needs root or sudo. Have an administrator install: $*"
        sudo=sudo
    fi
    say "Installing with apt${sudo:+, through sudo}: $*"
    apt="$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120"
    # One broken source fails the update, yet the others may still have all that is wanted.
    $apt update >&2 || true
    $apt install --yes --no-install-recommends "$@" >&2 || fail "apt could not install $*."
}

make_venv() {
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 && return
    for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
        [ -n "$python" ] || fail "Tabyard needs Python 3.11 or later, and there is none on PATH."
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$python" -c 'import ensurepip' 2>/dev/null ||
        apt_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    say "Making $venv"
    "$python" -m venv "$venv" || fail "Could not make $venv. Remove it, and retry."
}

# Takes the extras to install, like "[test]", or nothing.
install_python_packages() {
    extras=${1:-}
    wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
    stamp=$venv/installed$extras
    "$venv/bin/python" -c '' 2>/dev/null && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    make_venv
    say "Installing tabyard$extras and its Python packages into $venv, as pinned in constraints.txt"
    (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint constraints.txt --editable ".$extras" >&2) || fail "pip could not install them."
    echo "$wanted" >"$stamp"
    echo "$wanted" >"$venv/installed"
}

install_node_packages() {
    wanted=$(cksum <"$root/package.json")
    stamp=$root/node_modules/.installed
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    say "Installing the Node clients in package.json into $root/node_modules"
    (cd "$root" && npm install --include=dev --no-package-lock --ignore-scripts --no-audit --no-fund \
        --loglevel=error >&2) || fail "npm could not install them."
    echo "$wanted" >"$stamp"
}
