# Installs this checkout for the current user, and puts it on their PATH.
# It needs Python 3.9 or newer, and neither pip nor a network.
param([string]$Prefix = (Join-Path $env:LOCALAPPDATA 'Programs\chatgpt-codex'))
$ErrorActionPreference = 'Stop'

$installer = Join-Path $PSScriptRoot 'install.py'
if (Get-Command py -ErrorAction SilentlyContinue) { py -3 $installer $Prefix } else { python $installer $Prefix }
if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }

$bin = Join-Path $Prefix 'bin'
$path = [Environment]::GetEnvironmentVariable('Path', 'User')
if (($path -split ';') -notcontains $bin) {
    [Environment]::SetEnvironmentVariable('Path', "$path;$bin".TrimStart(';'), 'User')
    Write-Host "Added $bin to your PATH. Open a new terminal to use it."
}
