{#- `eval` joins these lines into one, so each ends in a semicolon and none is a comment. -#}
set _cudaenv_program = {{ it.quoted_program() }};
alias cudaenv 'source $_cudaenv_function:q - \!*';
{%- if it.prompt %}
if (! $?prompt) set _cudaenv_tag = '';
if (! $?_cudaenv_tag) eval 'set prompt = '\''%$_cudaenv_tag'\''$prompt:q';
set _cudaenv_tag = '';
if ($?CUDAENV_NAME) eval 'set _cudaenv_tag = "($CUDAENV_NAME) "';
{%- endif %}
{%- if it.on_cd %}
alias cwdcmd 'source $_cudaenv_function:q - use --on-cd';
{%- endif %}
