# shellcheck shell=bash
# Sourced by the scripts beside this folder.

SCRIPTS=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
export SCRIPTS PF2_CACHE=${PF2_CACHE:-/var/cache/pf2-bpf}
# Tests run what is in the cache as other users too.
umask 022

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$*"
    exit "${FAILURE_STATUS:-1}"
}

# Prints the comment at the top of the script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

need_root() {
    [ "$(id -u)" = 0 ] || die "this needs root: run it with sudo"
}

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} != 0 ] || return 0
    need_root
    say "installing ${missing[*]}"
    # Debian's scripts must see Debian's Ruby and nobody's gems.
    local apt=(env -u GEM_HOME -u GEM_PATH -u RUBYOPT PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive
        apt-get -qq -y -o DPkg::Lock::Timeout=600 -o Dpkg::Use-Pty=0)
    "${apt[@]}" update || say "apt-get update failed in part; going on with the lists that there are"
    "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

# as_owner COMMAND...: under sudo, leaves no files of root's in a checkout that is the invoking user's.
as_owner() {
    if [ "${SUDO_UID:-0}" != 0 ] && [ "$(stat -c %u "$SCRIPTS")" = "$SUDO_UID" ]; then
        sudo -H -u "#$SUDO_UID" -- "$@"
    else
        "$@"
    fi
}

background_jobs=()

in_background() {
    "$@" &
    background_jobs+=("$!:$*")
}

# Waits for every job that in_background started, and fails if one did.
wait_for_background() {
    local job failed=()
    for job in "${background_jobs[@]}"; do
        wait "${job%%:*}" || failed+=("[${job#*:}]")
    done
    background_jobs=()
    [ ${#failed[@]} = 0 ] || die "failed: ${failed[*]}"
}
