#!/bin/sh
# Usage: apply.sh FLAG...
# Runs `irsad apply` with the kubeconfig in KUBECONFIG_TEXT. A plugin's variables
# may be secret, so the file is private, and lasts only as long as the run.
set -eu

kubeconfig=$(mktemp)
trap 'rm -f "$kubeconfig"' EXIT
trap 'exit 1' HUP INT TERM
printf '%s\n' "$KUBECONFIG_TEXT" >"$kubeconfig"
unset KUBECONFIG_TEXT

irsad apply --kubeconfig "$kubeconfig" "$@"
