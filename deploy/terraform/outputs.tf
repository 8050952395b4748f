output "issuer_url" {
  description = "The API server's first --service-account-issuer."
  value       = local.issuer_url
}

output "provider_arn" {
  description = "The IAM OIDC provider, for the role submodule."
  value       = local.provider_arn
  depends_on  = [aws_iam_openid_connect_provider.this]
}

output "audiences" {
  description = "The provider's client IDs, for the role submodule."
  value       = var.audiences
}

output "dns_record" {
  description = "The record that domain needs, or null. alias_zone_id is for an alias record in Route 53."
  value = var.domain == null ? null : {
    name          = var.domain
    type          = "CNAME"
    value         = one(aws_cloudfront_distribution.this[*].domain_name)
    alias_zone_id = one(aws_cloudfront_distribution.this[*].hosted_zone_id)
  }
}

output "irsad_config" {
  description = "The text of a file for irsad's --config."
  value = yamlencode(merge(
    {
      bucket     = var.bucket
      region     = local.region
      issuer-url = local.issuer_url
      public-by  = "none"
      no-iam     = true
      account-id = local.account_id
      audience   = var.audiences
    },
    { for prefix in compact([var.prefix]) : "prefix" => prefix },
    { for distribution in aws_cloudfront_distribution.this : "cloudfront-id" => distribution.id },
  ))

  # Run any sooner, irsad would create the bucket itself, or fail its read-back.
  depends_on = [aws_s3_bucket_policy.this, var.dns_record_id]
}

output "irsad_policy" {
  description = "The least IAM policy with which irsad keeps this issuer current, as JSON."
  value = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        {
          Sid      = "IrsadObjects"
          Effect   = "Allow"
          Action   = ["s3:GetObject", "s3:PutObject"]
          Resource = concat(local.document_arns, [local.ledger_arn])
        },
        {
          Sid      = "IrsadTellMissingFromDenied"
          Effect   = "Allow"
          Action   = ["s3:ListBucket"]
          Resource = [local.bucket_arn]
        },
        {
          Sid      = "IrsadWarnOfBucketSettings"
          Effect   = "Allow"
          Action   = ["s3:GetBucketPolicy", "s3:GetLifecycleConfiguration"]
          Resource = [local.bucket_arn]
        },
      ],
      [for distribution in aws_cloudfront_distribution.this : {
        Sid      = "IrsadInvalidate"
        Effect   = "Allow"
        Action   = ["cloudfront:CreateInvalidation"]
        Resource = [distribution.arn]
      }],
    )
  })
}
