output "arn" {
  description = "The value of the ServiceAccounts' annotation eks.amazonaws.com/role-arn."
  value       = aws_iam_role.this.arn
  depends_on  = [aws_iam_role_policy_attachment.this, aws_iam_role_policy.this]
}

output "name" {
  description = "The role's name."
  value       = aws_iam_role.this.name
}

output "trust_policy" {
  description = "The role's trust policy, as JSON."
  value       = local.trust_policy
}
