# What the other scripts share. They set `root` to the checkout and then source this file.

venv=$root/.venv
PATH=$PATH:/usr/sbin:/sbin
# Packages are installed uncompiled, so with this set every start would compile them again.
unset PYTHONDONTWRITEBYTECODE

say() { printf '%s\n' "$*" >&2; }

fail() {
    say "Error: $*"
    exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

apt_install() {
    have apt-get || fail "This system has no apt. Install these another way, and try again: $*"
    elevate=
    if [ "$(id -u)" != 0 ]; then
        have sudo || fail "There is no sudo here. As root, run: apt-get install $*"
        elevate=sudo
    fi
    say "Installing with apt: $*"
    # One unreachable source fails the update, though the others may have all that is needed.
    $elevate apt-get -qq update >&2 || true
    $elevate env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@" >&2 ||
        fail "apt could not install: $*"
}

# A stamp holds a checksum of what a step was last done from. Usage: STAMP FILE...
fingerprint() { { echo "$root" && cat "$@"; } | cksum; }
is_current() { [ "$(cat "$1" 2>/dev/null)" = "$(shift && fingerprint "$@")" ]; }
mark_current() { (shift && fingerprint "$@") >"$1"; }

find_python() {
    if [ -z "${PYTHON:-}" ] && ! have python3 && have apt-get; then
        apt_install python3 python3-venv
    fi
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Tabyard needs Python 3.11 or later. Install it, or set PYTHON to where it is."
}

make_venv() {
    "$venv/bin/python" -c 'import pip' 2>/dev/null && return
    find_python
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        apt_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    fi
    say "Creating $venv"
    "$python" -m venv "$venv" >&2
    rm -f "$venv"/.installed*
}

# Usage: install_tabyard [EXTRA]
install_tabyard() {
    stamp=$venv/.installed${1:+-$1}
    if [ -x "$venv/bin/python" ] && [ -x "$venv/bin/tabyard" ]; then
        is_current "$stamp" "$root/pyproject.toml" "$root/constraints.txt" && return
    fi
    make_venv
    say "Installing with pip, into $venv: Tabyard and its ${1:+run-time and $1 }dependencies"
    # Python compiles what is imported, which is a small part of what is installed.
    (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
        --constraint constraints.txt --editable ".${1:+[$1]}" >&2) || fail "pip could not install Tabyard."
    mark_current "$stamp" "$root/pyproject.toml" "$root/constraints.txt"
    mark_current "$venv/.installed" "$root/pyproject.toml" "$root/constraints.txt"
}
