data "aws_caller_identity" "current" {}

data "aws_partition" "current" {}

data "aws_region" "current" {}

locals {
  account_id = data.aws_caller_identity.current.account_id
  partition  = data.aws_partition.current.partition
  region     = data.aws_region.current.region

  # Spelled out, not read from the resources, so that a first plan shows every policy.
  bucket_arn  = "arn:${local.partition}:s3:::${var.bucket}"
  bucket_host = "${var.bucket}.s3.${local.region}.${data.aws_partition.current.dns_suffix}"

  path          = var.prefix == "" ? "" : "/${var.prefix}"
  document_arns = [for name in [".well-known/openid-configuration", "keys.json"] : "${local.bucket_arn}${local.path}/${name}"]
  ledger_arn    = "${local.bucket_arn}${local.path}/.irsad/ledger.json"

  host         = var.domain != null ? var.domain : var.cloudfront ? aws_cloudfront_distribution.this[0].domain_name : local.bucket_host
  issuer_url   = "https://${local.host}${local.path}"
  provider_arn = "arn:${local.partition}:iam::${local.account_id}:oidc-provider/${local.host}${local.path}"
}

resource "aws_iam_openid_connect_provider" "this" {
  url            = local.issuer_url
  client_id_list = var.audiences
  tags           = var.tags

  # Null leaves the list to IAM. An empty one would have each plan remove what IAM fetched.
  thumbprint_list = length(var.thumbprints) > 0 ? var.thumbprints : null

  # Trust comes after the name is ours, and goes before the hosting does.
  depends_on = [aws_s3_bucket_policy.this, var.dns_record_id]
}
