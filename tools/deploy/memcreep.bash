# shellcheck shell=bash
# Completion for memcreep. Commands and options come from its own --help.

_memcreep() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} words=

    if [ "$COMP_CWORD" = 1 ]; then
        words=$("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " = *" -- "* ]]; then
        return
    elif [[ $current = -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p')
    elif [ "$command $previous" = "daemon --explain" ]; then
        words="off passive full"
    elif [ "$previous" = --user ]; then
        words=$(compgen -u)
    elif [[ $previous = --*pid || ($command =~ ^(watch|explain)$ && $previous != --*) ]]; then
        words=$(cd /proc && echo [0-9]*)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _memcreep memcreep
