# A program cannot change its shell's variables, so `use` and `off` print a script for this function.
function global:cudaenv {
    $program = {{ it.quoted_program() }}
    $words = [Collections.Generic.List[object]]$args
    $command = $args | Where-Object { "$_" -notlike '-*' } | Select-Object -First 1
    if ($command -eq 'run') {
        # PowerShell drops the first `--` given to a function, so its place is read from the line.
        $line = $MyInvocation.Line.Substring([Math]::Max(0, $MyInvocation.OffsetInLine - 1))
        $tree = [Management.Automation.Language.Parser]::ParseInput($line, [ref]$null, [ref]$null)
        $call = $tree.Find({ $args[0] -is [Management.Automation.Language.CommandAst] }, $false)
        $place = @($call.CommandElements | ForEach-Object { $_.Extent.Text }).IndexOf('--') - 1
        if ($place -ge 0 -and $place -le $words.Count) { $words.Insert($place, '--') }
    }
    $words = $words.ToArray()
    if ($command -cnotin 'use', 'off') {
        if ($MyInvocation.ExpectingInput) { $input | & $program @words } else { & $program @words }
        return
    }
    $env:_CUDAENV_SHELL = 'powershell'
    try { $lines = @(& $program @words) } finally { Remove-Item Env:_CUDAENV_SHELL }
    if ($lines.Count -and $lines[0] -eq '{{ self::MARKER }}') { $lines -join "`n" | Invoke-Expression } else { $lines }
}
{%- if it.prompt %}

if (-not (Test-Path Function:_cudaenv_old_prompt)) {
    ${function:global:_cudaenv_old_prompt} = $function:prompt
    function global:prompt {
        $old = _cudaenv_old_prompt
        if ($env:CUDAENV_NAME) { "($env:CUDAENV_NAME) $old" } else { $old }
    }
}
{%- endif %}
{%- if it.on_cd %}

$ExecutionContext.InvokeCommand.LocationChangedAction = {
    if ($PWD.Provider.Name -eq 'FileSystem') { cudaenv use --on-cd }
}
{%- endif %}
