# shellcheck shell=bash
# What the scripts share: installing packages, and keeping a build's output short.

# Tools that are not the system's are kept here, outside any checkout.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/wick-dev
venv=$tools/venv

# Installs those of the given Debian packages that are missing. Other systems get the list.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing with apt-get: ${missing[*]}"
    if [ "$(id -u)" -ne 0 ]; then
        command -v sudo >/dev/null || { echo "That needs root. Install them, and run this again." >&2 && return 1; }
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Takes the arguments of `pip install`.
install_python_packages() {
    echo "Making sure of these, in $venv: $*"
    [ -x "$venv/bin/python" ] || python3 -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

# Passes a build's output on, with its progress lines cut down to one for each tenth.
show_progress() {
    local line shown=-1
    while IFS= read -r line; do
        if [[ $line =~ ^\[\ *([0-9]+)%\] ]]; then
            ((BASH_REMATCH[1] / 10 <= shown)) || { shown=$((BASH_REMATCH[1] / 10)) && echo "  ${BASH_REMATCH[1]}%"; }
        else
            echo "$line"
        fi
    done
}
