{{- /* irsad embeds this template, and `make manifests` copies it into the chart. toJson twice gives a CEL string within YAML. */ -}}
{{- define "irsad.admissionPolicy" -}}
apiVersion: admissionregistration.k8s.io/{{ .APIVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ toJson .Name }}
  labels: {{ toJson .Labels }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: v1, kind: ServiceAccount}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: eks.amazonaws.com/skip-pod-identity-webhook, operator: DoesNotExist}
  # The policy is tried with each ServiceAccount of the pod's namespace. A mirror pod has none.
  matchConditions:
    - name: its-service-account
      expression: params != null && params.metadata.name == object.spec.?serviceAccountName.orValue('')
  variables:
    - {name: prefix, expression: {{ toJson (toJson (print .AnnotationPrefix "/")) }}}
    - {name: mountPath, expression: {{ toJson (toJson .MountPath) }}}
    - {name: defaultAudience, expression: {{ toJson (toJson .Audience) }}}
    - {name: defaultRegion, expression: {{ toJson (toJson .Region) }}}
    - {name: defaultExpiration, expression: "{{ .Expiration }}"}
    - {name: defaultRegional, expression: "{{ .RegionalSTS }}"}
    - {name: defaultSession, expression: "{{ .SessionNameFromPod }}"}
    - name: account
      expression: params.metadata.?annotations.orValue({})
    - name: pod
      expression: object.metadata.?annotations.orValue({})
    - name: role
      expression: variables.account[?(variables.prefix + 'role-arn')].orValue('').trim()
    # In each of these lists, the first that is well formed wins.
    - name: expiration
      expression: |-
        ([variables.pod, variables.account].map(a, a[?(variables.prefix + 'token-expiration')].orValue('').trim())
          .filter(t, t.matches('^[+-]?[0-9]{1,18}$') && int(t) <= 4294967296).map(t, int(t) < 600 ? 600 : int(t)) + [variables.defaultExpiration])[0]
    - name: region
      expression: |-
        ([variables.pod, variables.account].map(a, a[?'irsad.dev/region'].or(a[?(variables.prefix + 'region')]).orValue('').trim())
          .filter(t, t.matches('^[a-z]{1,20}(-[a-z0-9]{1,20}){1,5}$')) + [variables.defaultRegion])[0]
    - name: booleans
      expression: |-
        {'1': true, 't': true, 'T': true, 'true': true, 'True': true, 'TRUE': true, '0': false, 'f': false, 'F': false, 'false': false, 'False': false, 'FALSE': false}
    - name: regional
      expression: variables.booleans[?variables.account[?(variables.prefix + 'sts-regional-endpoints')].orValue('').trim()].orValue(variables.defaultRegional)
    - name: session
      expression: |-
        ([variables.pod, variables.account].map(a, a[?'irsad.dev/session-name-from-pod'].or(a[?(variables.prefix + 'session-name-from-pod')]).orValue('').trim())
          .filter(t, t in variables.booleans).map(t, variables.booleans[t]) + [variables.defaultSession])[0]
    - name: podName
      expression: object.metadata.?name.orValue('')
    - name: skip
      expression: variables.pod[?(variables.prefix + 'skip-containers')].orValue('').findAll('[^,"\\s]+')
    - name: include
      expression: variables.pod[?'irsad.dev/include-containers'].or(variables.pod[?(variables.prefix + 'include-containers')]).orValue('').findAll('[^,"\\s]+')
    - name: tokenFile
      expression: |-
        'windows' in [object.spec.?os.name.orValue(''), object.spec.?nodeSelector[?'kubernetes.io/os'].orValue(''), object.spec.?nodeSelector[?'beta.kubernetes.io/os'].orValue('')]
          ? 'C:' + (variables.mountPath + '/token').replace('/', '\\') : variables.mountPath + '/token'
    # Each group is added to a container that has none of its names.
    - name: groups
      expression: |-
        (variables.regional ? [[['AWS_STS_REGIONAL_ENDPOINTS', 'regional']]] : []) +
        (variables.region != '' ? [[['AWS_DEFAULT_REGION', variables.region], ['AWS_REGION', variables.region]]] : []) +
        [[['AWS_ROLE_ARN', variables.role], ['AWS_WEB_IDENTITY_TOKEN_FILE', variables.tokenFile]]] +
        (variables.session ? [[['AWS_ROLE_SESSION_NAME', size(variables.podName) == 1 ? 'pod-' + variables.podName : variables.podName.find('.{0,64}$')]]] : [])
    - name: served
      expression: |-
        variables.role == '' ? [] : ['initContainers', 'containers'].map(field,
          (field == 'containers' ? object.spec.containers : object.spec.?initContainers.orValue([])).transformList(i, c,
            !(c.name in variables.skip) && (size(variables.include) == 0 || c.name in variables.include),
            {'at': dyn('/spec/' + field + '/' + string(i)), 'env': dyn(c.?env.orValue([])), 'names': dyn(c.?env.orValue([]).map(e, e.name)), 'mounts': dyn(c.?volumeMounts.orValue([]))})
        ).flatten().filter(c, !(
          ('AWS_ROLE_ARN' in c.names || 'AWS_WEB_IDENTITY_TOKEN_FILE' in c.names) && ('AWS_REGION' in c.names || 'AWS_DEFAULT_REGION' in c.names) &&
          'AWS_STS_REGIONAL_ENDPOINTS' in c.names && !c.env.exists(e, e.name == 'AWS_WEB_IDENTITY_TOKEN_FILE' && e.?value.orValue('') == variables.tokenFile)))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          (variables.role == '' || object.spec.?volumes.orValue([]).exists(v, v.name == 'aws-iam-token') ? [] :
            (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
            [JSONPatch{op: 'add', path: '/spec/volumes/0', value: {'name': dyn('aws-iam-token'), 'projected': dyn({'sources': [{'serviceAccountToken': {
              'audience': dyn(variables.account[?(variables.prefix + 'audience')].orValue(variables.defaultAudience).trim()),
              'expirationSeconds': dyn(variables.expiration), 'path': dyn('token')}}]})}}]) +
          variables.served.map(c,
            (size(c.env) > 0 ? [] : [JSONPatch{op: 'add', path: c.at + '/env', value: []}]) +
            variables.groups.filter(g, !g.exists(v, v[0] in c.names)).flatten().map(v, JSONPatch{op: 'add', path: c.at + '/env/-', value:
              v[1] != '' ? dyn({'name': v[0], 'value': v[1]}) : dyn({'name': dyn(v[0]), 'valueFrom': dyn({'fieldRef': {'fieldPath': 'metadata.name'}})})}) +
            (c.mounts.exists(m, m.name == 'aws-iam-token' || m.mountPath in [variables.mountPath, variables.mountPath + '/']) ? [] :
              (size(c.mounts) > 0 ? [] : [JSONPatch{op: 'add', path: c.at + '/volumeMounts', value: []}]) +
              [JSONPatch{op: 'add', path: c.at + '/volumeMounts/-', value: {'name': dyn('aws-iam-token'), 'readOnly': dyn(true), 'mountPath': dyn(variables.mountPath)}}])
          ).flatten()
---
apiVersion: admissionregistration.k8s.io/{{ .APIVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ toJson .Name }}
  labels: {{ toJson .Labels }}
spec:
  policyName: {{ toJson .Name }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
