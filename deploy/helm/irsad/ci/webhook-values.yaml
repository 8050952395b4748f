image: {repository: registry.example.com/irsad}
mode: none
injection: {region: eu-west-1}
webhook: {enabled: true, watchConfigMap: true}
