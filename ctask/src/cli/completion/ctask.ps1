Register-ArgumentCompleter -Native -CommandName ctask -ScriptBlock {
    param($current, $command, $cursor)
    $before = @($command.CommandElements | Select-Object -Skip 1 |
        Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    & ctask __complete "=$($current.Trim("'"))" @before 2>$null | ForEach-Object {
        $value, $help = $_ -split "`t", 2
        $text = $value
        if ($value -match '[^\w./=:-]') {
            $text = "'" + [System.Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($value) + "'"
        }
        [System.Management.Automation.CompletionResult]::new($text, $value, 'ParameterValue', "$help ")
    }
}
