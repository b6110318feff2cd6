# shellcheck shell={% if it.shell == Shell::Sh %}sh{% else %}bash{% endif %}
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
            command {{ it.quoted_program() }} "$@"
            return
            ;;
    esac
    # The status goes last, since a variable cannot be unset after `return`.
    set -- "$(_CUDAENV_SHELL='{{ it.shell.name() }}' {{ it.quoted_program() }} "$@" && echo ':0' || echo ":$?")"
    case $1 in
        '{{ self::MARKER }}'*) eval "${1%:*}" ;;
        *) printf '%s' "${1%:*}" ;;
    esac
    return "${1##*:}"
}
{%- if it.prompt %}
{% if it.shell == Shell::Zsh %}
_cudaenv_prompt() { psvar[23]=${CUDAENV_NAME-}; }
[[ ${PS1-} == *'%23v'* ]] || PS1="%(23V.(%23v) .)${PS1-}"
typeset -gaU precmd_functions
precmd_functions+=(_cudaenv_prompt)
{%- else %}
# The shell expands this at each prompt, so it stays right whoever saves and restores PS1.
# shellcheck disable=SC2016
case ${PS1-} in '' | *CUDAENV_NAME*) ;; *) PS1='${CUDAENV_NAME:+($CUDAENV_NAME) }'$PS1 ;; esac
{%- endif %}
{%- endif %}
{%- if it.on_cd %}

_cudaenv_on_cd() { cudaenv use --on-cd; }
{%- if it.shell == Shell::Zsh %}
typeset -gaU chpwd_functions
chpwd_functions+=(_cudaenv_on_cd)
{%- else %}
cd() { command cd "$@" && _cudaenv_on_cd; }
{%- if it.shell == Shell::Bash %}
pushd() { command pushd "$@" && _cudaenv_on_cd; }
popd() { command popd "$@" && _cudaenv_on_cd; }
{%- endif %}
{%- endif %}
{%- endif %}
