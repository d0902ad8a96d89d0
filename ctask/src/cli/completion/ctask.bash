# shellcheck shell=bash
_ctask() {
    local value quoted
    COMPREPLY=()
    while IFS=$'\t' read -r value _; do
        printf -v quoted %q "$value"
        COMPREPLY+=("$quoted")
    done < <(command ctask __complete "=${2//\\/}" "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
    if [[ ${COMPREPLY[0]-} == */ ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -F _ctask ctask
