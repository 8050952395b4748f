variable "host" {
  description = "The API server's URL."
  type        = string
  nullable    = false

  validation {
    condition     = startswith(var.host, "https://")
    error_message = "host must start with https://, as whoever answers there chooses the keys that AWS trusts."
  }
}

variable "cluster_ca_certificate" {
  description = "The API server's CA, in PEM."
  type        = string
  nullable    = false

  validation {
    condition     = strcontains(var.cluster_ca_certificate, "-----BEGIN CERTIFICATE-----") && !strcontains(var.cluster_ca_certificate, "PRIVATE KEY")
    error_message = "cluster_ca_certificate must hold PEM certificates and no key; use file() for a path, or base64decode() for a kubeconfig's certificate-authority-data."
  }
}

variable "token" {
  description = "A bearer token. Set it as TF_VAR_token, since -var shows in ps."
  type        = string
  default     = null
  sensitive   = true
  ephemeral   = true

  validation {
    condition     = (var.token == null) != (var.exec == null)
    error_message = "irsad needs one way to sign in to the cluster; set either token or exec."
  }
}

variable "exec" {
  description = "A credential plugin, as in the Kubernetes provider. Secrets belong in env, not in args."
  type = object({
    api_version = optional(string, "client.authentication.k8s.io/v1")
    command     = string
    args        = optional(list(string), [])
    env         = optional(map(string), {})
  })
  default   = null
  ephemeral = true
}

variable "bucket" {
  description = "The bucket, which irsad creates if it is missing. The default is irsad-ACCOUNT-REGION."
  type        = string
  default     = null
}

variable "prefix" {
  description = "The issuer's path. Clusters that share a bucket need one each."
  type        = string
  default     = ""
  nullable    = false
}

variable "roles" {
  description = "Roles to create, by name."
  type = map(object({
    service_accounts = set(string)
    policy_arns      = optional(map(string), {})
  }))
  default  = {}
  nullable = false
}
