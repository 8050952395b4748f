data "aws_caller_identity" "current" {}

locals {
  issuer = regex(":oidc-provider/(.+)$", var.provider_arn)[0]

  subjects = [for account in var.service_accounts : "system:serviceaccount:${replace(account, "/", ":")}"]
  patterns = [for subject in local.subjects : subject if can(regex("[*?]", subject))]
  exact    = [for subject in local.subjects : subject if !contains(local.patterns, subject)]

  audience = { "${local.issuer}:aud" = var.audiences }

  # Under StringEquals a wildcard would match nothing, and in one statement both operators would have to hold.
  conditions = concat(
    length(local.exact) == 0 ? [] : [{ StringEquals = merge(local.audience, { "${local.issuer}:sub" = local.exact }) }],
    length(local.patterns) == 0 ? [] : [{ StringEquals = local.audience, StringLike = { "${local.issuer}:sub" = local.patterns } }],
  )

  trust_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [for condition in local.conditions : {
      Effect    = "Allow"
      Principal = { Federated = [var.provider_arn] }
      Action    = ["sts:AssumeRoleWithWebIdentity"]
      Condition = condition
    }]
  })
}

resource "aws_iam_role" "this" {
  name                 = var.name
  path                 = var.path
  description          = var.description
  assume_role_policy   = local.trust_policy
  permissions_boundary = var.permissions_boundary
  max_session_duration = var.max_session_duration
  tags                 = var.tags

  lifecycle {
    precondition {
      condition     = split(":", var.provider_arn)[4] == data.aws_caller_identity.current.account_id
      error_message = "A role can trust only a provider of its own account; register the issuer in ${data.aws_caller_identity.current.account_id} too, and give that ARN as provider_arn."
    }
  }
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each = var.policy_arns

  role       = aws_iam_role.this.name
  policy_arn = each.value
}

resource "aws_iam_role_policy" "this" {
  for_each = var.inline_policies

  role   = aws_iam_role.this.name
  name   = each.key
  policy = each.value
}
