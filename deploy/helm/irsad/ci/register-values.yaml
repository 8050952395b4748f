# Register an issuer that is hosted already.
image: {repository: registry.example.com/irsad}
mode: register
issuerURL: https://oidc.example.com
