#compdef ctask
_ctask() {
    local line
    local -a values directories
    for line in ${(f)"$(command ctask __complete "=${(Q)PREFIX}" "${(@Q)words[2,CURRENT-1]}" 2>/dev/null)"}; do
        local value=${line%%$'\t'*} help=${line#*$'\t'}
        if [[ $value == */ ]]; then
            directories+=("$value")
        else
            values+=("${${value//\\/\\\\}//:/\\:}${help:+:$help}")
        fi
    done
    compadd -S '' -a directories
    _describe -V ctask values
}

# Loaded from fpath, this file is the function's body and must do the first completion itself.
if [[ $funcstack[1] == _ctask ]]; then
    _ctask "$@"
else
    compdef _ctask ctask
fi
