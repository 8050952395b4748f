output "issuer_url" {
  description = "The API server's first --service-account-issuer."
  value       = data.external.irsad.result.issuer_url
}

output "provider_arn" {
  description = "The IAM OIDC provider."
  value       = data.external.irsad.result.provider_arn
}

output "thumbprint" {
  description = "That of the issuer's host."
  value       = data.external.irsad.result.thumbprint
}

output "role_arns" {
  description = "The roles, by name."
  value       = { for name, role in module.role : name => role.arn }
}
