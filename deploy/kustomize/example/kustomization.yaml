# Copy this folder together with ../base, and set the image, the bucket and the region.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: REPLACE_IMAGE, newName: registry.example.com/irsad, newTag: 0.0.0}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: irsad, namespace: irsad}
      spec:
        template:
          spec:
            containers:
              - name: irsad
                env:
                  - {name: IRSAD_BUCKET, value: my-oidc}
                  - {name: IRSAD_REGION, value: eu-west-1}
