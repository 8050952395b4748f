#!/bin/sh
# Usage: results.sh FLAG...
# Prints irsad's results as the flat object of strings that `external` takes.
# It checks the issuer from outside, so it changes nothing and needs no cluster.
set -eu

discovery=$(irsad render discovery "$@")
issuer=$(printf '%s' "$discovery" | jq -r .issuer)

if ! status=$(irsad status "$@" --bucket= --prefix= --issuer-url "$issuer" --no-cluster --output json); then
	printf '%s' "$status" | jq -r '.steps[] | select(.status != "ok") | "\(.name) is \(.status): \(.detail)"' >&2
	echo "$issuer is not ready. To run irsad again, apply with -replace=terraform_data.irsad." >&2
	exit 1
fi
printf '%s' "$status" | jq '{issuer_url, provider_arn, thumbprint}'
