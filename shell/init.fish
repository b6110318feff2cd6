# A program cannot change its shell's variables, so `use` and `off` print a script for this function.
function cudaenv
    set --local words (string match --regex -- '^(?:use|off|run)$' $argv) ''
    if not contains -- $words[1] use off
        command {{ it.quoted_program() }} $argv
        return
    end
    set --local lines (_CUDAENV_SHELL=fish command {{ it.quoted_program() }} $argv)
    set --local code $status
    if test "$lines[1]" = '{{ self::MARKER }}'
        string join \n -- $lines | source
    else if set --query lines[1]
        printf '%s\n' $lines
    end
    return $code
end
{%- if it.prompt %}

if functions --query fish_prompt; and not functions --query _cudaenv_old_prompt
    functions --copy fish_prompt _cudaenv_old_prompt
    function _cudaenv_return
        return $argv[1]
    end
    function fish_prompt
        set --local code $status
        set --query CUDAENV_NAME; and printf '(%s) ' $CUDAENV_NAME
        _cudaenv_return $code
        _cudaenv_old_prompt
    end
end
{%- endif %}
{%- if let Some(name) = it.default %}
cudaenv --quiet use {{ it.shell.quote(name) }}
{%- endif %}
{%- if it.on_cd %}

# Scripts read the start-up file too, and keep the environment that they were given.
if status is-interactive
    set --global _cudaenv_folder $PWD
    function _cudaenv_on_cd --on-variable PWD
        status is-command-substitution; and return
        cudaenv use --came-from=$_cudaenv_folder
        set --global _cudaenv_folder $PWD
    end
    {%- if it.starts_afresh %}
    cudaenv use --came-from=
    {%- endif %}
end
{%- endif %}
