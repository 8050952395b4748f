terraform {
  # For ephemeral variables.
  required_version = ">= 1.11"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.46"
    }
    external = {
      source  = "hashicorp/external"
      version = ">= 2.4"
    }
  }
}
