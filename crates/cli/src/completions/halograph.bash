# Flags and settings are read from the help, so they are always those of the installed version.
_halograph() {
    local word=${COMP_WORDS[COMP_CWORD]} known
    if [ "$COMP_CWORD" = 1 ]; then
        known=$(halograph --help | sed -n 's/^  halograph \([a-z]*\)  *[[A-Z].*/\1/p' | sort -u)
    elif [ -n "$word" ] && [ "${COMP_WORDS[COMP_CWORD - 1]}" != = ]; then
        known=$(halograph help "${COMP_WORDS[1]}" 2>/dev/null | grep -oE -e '--[a-z]+' -e '^  [a-z_]+=' | sort -u)
    fi
    COMPREPLY=($(compgen -W "$known" -- "$word"))
    case $COMPREPLY in *=) compopt -o nospace 2>/dev/null ;; esac
}
complete -o default -F _halograph halograph
