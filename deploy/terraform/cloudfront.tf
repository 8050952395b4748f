locals {
  # AWS's managed policy. It follows the five minutes that irsad puts in Cache-Control.
  caching_optimized = "658327ea-f89d-4fab-a63d-7e88639e58f6"
}

resource "aws_cloudfront_origin_access_control" "this" {
  count = var.cloudfront ? 1 : 0

  name                              = aws_s3_bucket.this.bucket
  description                       = "Reads the OIDC issuer's two documents"
  origin_access_control_origin_type = "s3"
  signing_behavior                  = "always"
  signing_protocol                  = "sigv4"
}

resource "aws_cloudfront_distribution" "this" {
  count = var.cloudfront ? 1 : 0

  enabled         = true
  is_ipv6_enabled = true
  comment         = "OIDC issuer in ${var.bucket}"
  aliases         = compact([var.domain])
  tags            = var.tags

  # With no origin path, a URL's path is the object's key.
  origin {
    origin_id                = "bucket"
    domain_name              = local.bucket_host
    origin_access_control_id = aws_cloudfront_origin_access_control.this[0].id
  }

  default_cache_behavior {
    target_origin_id       = "bucket"
    allowed_methods        = ["GET", "HEAD"]
    cached_methods         = ["GET", "HEAD"]
    viewer_protocol_policy = "https-only"
    cache_policy_id        = local.caching_optimized
  }

  restrictions {
    geo_restriction {
      restriction_type = "none"
    }
  }

  viewer_certificate {
    cloudfront_default_certificate = var.domain == null
    acm_certificate_arn            = var.certificate_arn
    ssl_support_method             = var.domain == null ? null : "sni-only"

    # If a host insists on TLS 1.3, STS falls back on thumbprints.
    minimum_protocol_version = var.domain == null ? null : "TLSv1.2_2021"
  }
}
