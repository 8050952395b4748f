mode: none
injection: {region: eu-west-1}
admissionPolicy: {enabled: true}
