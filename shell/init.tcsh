{#- `eval` joins these lines into one, so each ends in a semicolon and none is a comment. -#}
set _cudaenv_function = {{ it.quoted_function_file() }};
set _cudaenv_program = {{ it.quoted_program() }};
alias cudaenv 'source $_cudaenv_function:q - \!*';
{%- if it.prompt %}
if (! $?prompt) set _cudaenv_tag = '';
if (! $?_cudaenv_tag) eval 'set prompt = '\''%${_cudaenv_tag}'\''$prompt:q';
set _cudaenv_tag = '';
if ($?CUDAENV_NAME) eval 'set _cudaenv_tag = "($CUDAENV_NAME) "';
{%- endif %}
{%- if let Some(name) = it.default %}
source $_cudaenv_function:q - --quiet use {{ it.shell.quote(name) }};
{%- endif %}
{%- if it.on_cd %}
{#- Scripts read the start-up file too. They have no prompt, and keep the environment that they were given. #}
if (! $?prompt) set _cudaenv_hooked;
if (! $?_cudaenv_hooked) eval 'alias _cudaenv_old_cwdcmd ":;`alias cwdcmd`"';
if (! $?_cudaenv_hooked) alias cwdcmd 'source $_cudaenv_function:q - use --came-from=$owd:q; _cudaenv_old_cwdcmd';
set _cudaenv_hooked;
{%- if it.starts_afresh %}
if ($?prompt) source $_cudaenv_function:q - use --came-from=;
{%- endif %}
{%- endif %}
