# shellcheck shell=sh
# A program cannot change its shell's variables, so `use` and `off` print a script for this function.
cudaenv() {
    _ce_command=
    for _ce_command in "$@"; do
        case $_ce_command in -*) ;; *) break ;; esac
    done
    case $_ce_command in
        use | off) unset _ce_command ;;
        *)
            unset _ce_command
            command {{ program }} "$@"
            return
            ;;
    esac
    # The status goes last, since a variable cannot be unset after `return`.
    set -- "$(_CUDAENV_SHELL='{{ shell }}' {{ program }} "$@" && echo ':0' || echo ":$?")"
    case $1 in
        '{{ self::MARKER }}'*) eval "${1%:*}" ;;
        *) printf '%s' "${1%:*}" ;;
    esac
    return "${1##*:}"
}
