# Bash completion for baton and batond. The words come from the programs' own --help, so they are never out of date.

# _baton_section HEADING COMMAND...: the first word of each row under a heading of the command's help.
_baton_section() {
    "${@:2}" --help 2>/dev/null | awk -v heading="^$1" '/^$/ { on = 0 } on { print $1 } $0 ~ heading { on = 1 }'
}

_baton_flags() {
    "$@" --help 2>/dev/null | grep -oE '^ +(-[[:alnum:]_-]+(, )?)+' | tr ',' ' '
}

_baton_words() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=("${COMP_WORDS[0]}") node=${COMP_WORDS[0]%d}d

    if [[ ${command[0]} != "$node" ]]; then
        if ((COMP_CWORD == 1)); then
            [[ $current != -* ]] || echo --help --version
            _baton_section Subcommands "${command[@]}"
            return
        fi
        command+=("${COMP_WORDS[1]}")
    fi

    if [[ $current == -* ]]; then
        _baton_flags "${command[@]}"
    elif [[ $previous == --set ]]; then
        _baton_section Settings "$node" | sed 's/$/=/'
    elif [[ $previous == --thread-config || ($previous != -* && ${command[1]-} =~ ^(compare|reshape)$) ]]; then
        _baton_section Layouts "$node"
    elif ((COMP_CWORD == 2)); then
        _baton_section Actions "${command[@]}"
    fi
}

_baton() {
    mapfile -t COMPREPLY < <(compgen -W "$(_baton_words)" -- "${COMP_WORDS[COMP_CWORD]}")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}

# With no word to offer, bash completes file names.
complete -o default -F _baton baton batond
