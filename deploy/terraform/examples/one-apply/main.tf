data "aws_caller_identity" "current" {}

data "aws_region" "current" {}

locals {
  account_id = data.aws_caller_identity.current.account_id
  region     = data.aws_region.current.region

  # irsad finds AWS credentials by itself. With the account named, it refuses any but the provider's.
  aws_flags    = ["--region=${local.region}", "--account-id=${local.account_id}"]
  bucket_flags = ["--bucket=${coalesce(var.bucket, "irsad-${local.account_id}-${local.region}")}", "--prefix=${var.prefix}"]

  cluster = { server = var.host, certificate-authority-data = base64encode(var.cluster_ca_certificate) }

  exec = var.exec == null ? null : {
    apiVersion      = var.exec.api_version
    interactiveMode = "Never"
    args            = var.exec.args
    env             = [for name, value in var.exec.env : { name = name, value = value }]

    # A relative path would start from the kubeconfig's folder.
    command = strcontains(var.exec.command, "/") ? abspath(var.exec.command) : var.exec.command
  }
}

# The write is a provisioner's: that runs in an apply only, and nothing of it is kept in state.
resource "terraform_data" "irsad" {
  triggers_replace = [local.aws_flags, local.bucket_flags, local.cluster]

  provisioner "local-exec" {
    interpreter = concat(["sh", "${path.module}/apply.sh"], local.aws_flags, local.bucket_flags)
    command     = "--output=text"

    environment = {
      IRSAD_TOKEN = var.token
      KUBECONFIG_TEXT = jsonencode({
        apiVersion      = "v1"
        kind            = "Config"
        current-context = "terraform"
        contexts        = [{ name = "terraform", context = { cluster = "terraform", user = "terraform" } }]
        clusters        = [{ name = "terraform", cluster = local.cluster }]
        users           = [{ name = "terraform", user = { exec = local.exec } }]
      })
    }
  }
}

# This runs in every plan, and its arguments are kept in state. So it only reads, and gets no secret.
data "external" "irsad" {
  program    = concat(["sh", "${path.module}/results.sh"], local.aws_flags, local.bucket_flags)
  depends_on = [terraform_data.irsad]
}

module "role" {
  source   = "../../modules/role"
  for_each = var.roles

  name             = each.key
  provider_arn     = data.external.irsad.result.provider_arn
  service_accounts = each.value.service_accounts
  policy_arns      = each.value.policy_arns
}
