# shellcheck shell={% if it.shell == Shell::Sh %}sh{% else %}bash{% endif %}
# A program cannot change its shell's variables, so `use` and `off` print a script for this function.
cudaenv() {
    _ce_command=
    for _ce_command in "$@"; do
        case $_ce_command in use | off | run) break ;; esac
    done
    case $_ce_command in
        use | off) unset _ce_command ;;
        *)
            unset _ce_command
            _CUDAENV_WRAPPED=1 {{ it.quoted_program() }} "$@"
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
{%- if let Some(name) = it.default %}
cudaenv --quiet use {{ it.shell.quote(name) }}
{%- endif %}
{%- if it.on_cd %}

{%- if it.shell == Shell::Sh %}
# An alias would spoil the definition, and then the user's own `cd` stays.
alias cd >/dev/null 2>&1 || eval 'cd() { command cd "$@" && cudaenv use "--came-from=$OLDPWD"; }'
{%- else %}
_cudaenv_on_cd() {
    if (({% if it.shell == Shell::Zsh %}ZSH{% else %}BASH{% endif %}_SUBSHELL)); then set -- --quiet; else set --; fi
    cudaenv "$@" use "--came-from=$OLDPWD"
}
{%- if it.shell == Shell::Zsh %}
typeset -gaU chpwd_functions
chpwd_functions+=(_cudaenv_on_cd)
{%- else %}
# Each wraps the user's own function of that name, or else the builtin.
for _ce_name in cd pushd popd; do
    if ! declare -F "_cudaenv_old_$_ce_name" >/dev/null; then
        _ce_old=$(declare -f "$_ce_name") || _ce_old="$_ce_name() { builtin $_ce_name \"\$@\"; }"
        eval "_cudaenv_old_$_ce_old"
        eval "function $_ce_name { _cudaenv_old_$_ce_name \"\$@\" && _cudaenv_on_cd; }"
    fi
done
unset _ce_name _ce_old
{%- endif %}
{%- endif %}
{%- if it.starts_afresh %}
cudaenv use --came-from=
{%- endif %}
{%- endif %}
