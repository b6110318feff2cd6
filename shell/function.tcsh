# Written by `cudaenv init {{ it.shell.name() }}`, whose alias sources it. The first argument only keeps argv from being empty.
shift
set _ce_switches = 0
foreach _ce_word ($argv:q)
    if (x$_ce_word:q == xuse || x$_ce_word:q == xoff) set _ce_switches = 1
    if (x$_ce_word:q == xrun) break
end
foreach _ce_word ($argv:q)
    if (x$_ce_word:q == x-h || x$_ce_word:q == x--help) set _ce_switches = 0
end
if ($_ce_switches) then
    set _ce_script = "`mktemp`"
    (setenv _CUDAENV_SHELL tcsh; exec $_cudaenv_program:q $argv:q) >! $_ce_script:q
    set _ce_status = $status
    source $_ce_script:q
    \rm -f $_ce_script:q
    set _cudaenv_tag = ''
    if ($?CUDAENV_NAME) then
        set _cudaenv_tag = "($CUDAENV_NAME) "
    endif
else
    env _CUDAENV_WRAPPED=1 $_cudaenv_program:q $argv:q
    set _ce_status = $status
endif
eval "unset _ce_switches _ce_word _ce_script _ce_status; exit $_ce_status"
