# Written by `cudaenv init {{ it.shell.name() }}`, whose alias runs it. Only a script file can fail as a program does.
$words = [Collections.Generic.List[object]]$args
$command = $args | Where-Object { $_ -cin 'use', 'off', 'run' } | Select-Object -First 1
if ($command -ceq 'run') {
    # PowerShell drops the first `--` given to a script, and reads `0,1` as a list. What was typed tells both.
    $typed = $MyInvocation.Line.Substring([Math]::Max(0, $MyInvocation.OffsetInLine - 1))
    if ($MyInvocation.PSObject.Properties['Statement']) { $typed = $MyInvocation.Statement }
    $tree = [Management.Automation.Language.Parser]::ParseInput($typed, [ref]$null, [ref]$null)
    $parts = @($tree.Find({ $args[0] -is [Management.Automation.Language.CommandAst] }, $false).CommandElements)
    $dashes = @($parts | ForEach-Object { $_.Extent.Text }).IndexOf('--') - 1
    if ($dashes -ge 0 -and $dashes -le $words.Count) { $words.Insert($dashes, '--') }
    for ($index = 1; $index -lt $parts.Count -and $index -le $words.Count; $index++) {
        if ($parts[$index] -is [Management.Automation.Language.ArrayLiteralAst]) { $words[$index - 1] = $words[$index - 1] -join ',' }
    }
}
$words = $words.ToArray()
if ($command -cin 'use', 'off') {
    $env:_CUDAENV_SHELL = 'powershell'
    try { $lines = @(& $global:_cudaenv_program @words) } finally { Remove-Item Env:_CUDAENV_SHELL }
    if ($lines.Count -and $lines[0] -eq '{{ self::MARKER }}') { $lines -join "`n" | Invoke-Expression } else { $lines }
} elseif ($MyInvocation.ExpectingInput) {
    $input | & $global:_cudaenv_program @words
} else {
    & $global:_cudaenv_program @words
}
exit $LASTEXITCODE
