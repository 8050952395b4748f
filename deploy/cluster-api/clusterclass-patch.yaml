# A JSON patch for a ClusterClass, for cloud-init and Ignition alike. It changes no cluster until that sets both variables.
# `irsad render cluster-api` adds the same to a class's manifest, where applying that again cannot undo it.
- op: add
  path: /spec/variables/-
  value:
    name: irsadIssuer
    required: false
    schema:
      openAPIV3Schema:
        description: A new cluster sets sign. A running one sets accept, and sign once that has rolled out.
        type: string
        enum: [accept, sign]
- op: add
  path: /spec/variables/-
  value:
    name: irsadIssuerBase
    required: false
    schema:
      openAPIV3Schema:
        description: The fleet's URL, with its prefix. The issuer is this, the namespace and the name.
        type: string
        pattern: ^https://[a-z0-9.:-]+(/[A-Za-z0-9._-]+)*$
- op: add
  path: /spec/patches/-
  value:
    name: irsadIssuer
    description: Adds irsad's issuer to the API server. The one that it has stays accepted.
    # Not the label: removing that would void every token that pods hold.
    enabledIf: "{{ if .irsadIssuer }}true{{ end }}"
    definitions:
      - selector:
          apiVersion: "${CONTROL_PLANE_API_VERSION}"
          kind: KubeadmControlPlaneTemplate
          matchResources: {controlPlane: true}
        jsonPatches:
          - op: add
            path: /spec/template/spec/kubeadmConfigSpec/initConfiguration/patches
            value: {directory: /etc/kubernetes/patches}
          - op: add
            path: /spec/template/spec/kubeadmConfigSpec/joinConfiguration/patches
            value: {directory: /etc/kubernetes/patches}
          # extraArgs takes a name only once. The first issuer signs, and 1 is right after the program's name.
          - op: add
            path: /spec/template/spec/kubeadmConfigSpec/files/-
            valueFrom:
              template: |
                {{ if not .irsadIssuerBase }}{{ fail "irsadIssuer needs irsadIssuerBase; set both variables on the Cluster" }}{{ end -}}
                path: /etc/kubernetes/patches/kube-apiserver-irsad+json.yaml
                permissions: "0644"
                content: |
                  - op: add
                    path: /spec/containers/0/command/{{ if eq .irsadIssuer "sign" }}1{{ else }}-{{ end }}
                    value: --service-account-issuer={{ .irsadIssuerBase }}/{{ .builtin.cluster.namespace }}/{{ .builtin.cluster.name }}
