package inject

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// TokenVolume is the name that AWS's webhook uses too, so that neither adds a second.
const TokenVolume = "aws-iam-token" //nolint:gosec // A name.

const (
	regionalVariable      = "AWS_STS_REGIONAL_ENDPOINTS"
	defaultRegionVariable = "AWS_DEFAULT_REGION"
	regionVariable        = "AWS_REGION"
	roleVariable          = "AWS_ROLE_ARN"
	tokenVariable         = "AWS_WEB_IDENTITY_TOKEN_FILE" //nolint:gosec // A name.
	sessionVariable       = "AWS_ROLE_SESSION_NAME"
)

// A Mutation is what admission makes of a pod.
type Mutation struct {
	// Patch is a JSON Patch that only adds, or nil if nothing is lacking.
	Patch    []byte
	Warnings []string
}

// An injection is one pod's under way.
type injection struct {
	terms
	arn       string
	pod       *Pod
	chosen    choice
	mountPath string
	tokenFile string
	patch     patch
	// encoded is by a variable's name. Each has one value throughout the pod.
	encoded      map[string][]byte
	encodedMount []byte
}

func (s Settings) newInjection(pod *Pod, role Role) *injection {
	return &injection{
		arn: role.ARN, terms: s.refine(role.terms.Value(), "the pod's ", pod.Metadata.Annotations), pod: pod, chosen: s.choiceOf(pod.Metadata.Annotations),
		mountPath: s.MountPath, tokenFile: s.tokenFileIn(pod), encoded: map[string][]byte{},
	}
}

func (in *injection) mutation() Mutation {
	return Mutation{Patch: in.patch.finish(), Warnings: strings.FieldsFunc(in.warnings, func(r rune) bool { return r == '\n' })}
}

// Create serves a pod that is being created.
func (s Settings) Create(pod *Pod, role Role) Mutation {
	in := s.newInjection(pod, role)
	if !pod.hasTokenVolume() {
		in.patch.insert("/spec/volumes", pod.Spec.Volumes != nil, "0", encode(Projection(TokenVolume, "token", in.audience, in.expiration)))
	}
	for i := range pod.Spec.InitContainers {
		in.serve("initContainers", i, &pod.Spec.InitContainers[i])
	}
	for i := range pod.Spec.Containers {
		in.serve("containers", i, &pod.Spec.Containers[i])
	}
	in.checkNames()
	return in.mutation()
}

// Debug serves the ephemeral containers that pod has and before had not. The
// others can no longer change, and no volume can be added.
func (s Settings) Debug(pod, before *Pod, role Role) Mutation {
	in := s.newInjection(pod, role)
	if !pod.hasTokenVolume() {
		in.warn("this pod was created without its role, so an ephemeral container cannot have it; recreate the pod")
		return in.mutation()
	}
	for i := range pod.Spec.EphemeralContainers {
		if c := &pod.Spec.EphemeralContainers[i]; !isIn(before.Spec.EphemeralContainers, c.Name) {
			in.serve("ephemeralContainers", i, c)
		}
	}
	return in.mutation()
}

// Projection returns a volume that holds a token.
func Projection(name, file, audience string, seconds int64) corev1.Volume {
	token := &corev1.ServiceAccountTokenProjection{Audience: audience, ExpirationSeconds: &seconds, Path: file}
	projected := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: token}}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: projected}}
}

func (in *injection) serve(field string, index int, c *container) {
	if !in.chosen.has(c.Name) {
		return
	}
	in.checkVariables(c)
	if in.looksAfterItself(c) {
		return
	}
	at := "/spec/" + field + "/" + strconv.Itoa(index)
	for i, v := range in.variablesFor(c) {
		in.patch.insert(at+"/env", c.Env.exists || i > 0, "-", in.encodeOnce(v))
	}
	if in.needsMount(c) {
		if in.encodedMount == nil {
			in.encodedMount = encode(mount{Name: TokenVolume, ReadOnly: true, Path: in.mountPath})
		}
		in.patch.insert(at+"/volumeMounts", c.Mounts != nil, "-", in.encodedMount)
	}
}

func (in *injection) encodeOnce(v variable) []byte {
	if in.encoded[v.Name] == nil {
		in.encoded[v.Name] = encode(v)
	}
	return in.encoded[v.Name]
}

// looksAfterItself is AWS's rule for leaving a container wholly alone, less the
// container that expects the token in its usual place.
func (in *injection) looksAfterItself(c *container) bool {
	return c.hasIdentity() && c.hasRegion() && c.has(regionalVariable) && !c.expects(in.tokenFile)
}

func (in *injection) variablesFor(c *container) []variable {
	lacking := make([]variable, 0, 6)
	if in.regionalSTS && !c.has(regionalVariable) {
		lacking = append(lacking, variable{Name: regionalVariable, Value: "regional"})
	}
	if in.region != "" && !c.hasRegion() {
		lacking = append(lacking, variable{Name: defaultRegionVariable, Value: in.region}, variable{Name: regionVariable, Value: in.region})
	}
	if !c.hasIdentity() {
		lacking = append(lacking, variable{Name: roleVariable, Value: in.arn}, variable{Name: tokenVariable, Value: in.tokenFile})
	}
	if in.sessionNameFromPod && !c.has(sessionVariable) {
		lacking = append(lacking, sessionName(in.pod.Metadata.Name))
	}
	return lacking
}

// sessionName keeps to STS's 2 to 64 characters. A name that is yet to be generated always does.
func sessionName(pod string) variable {
	switch len(pod) {
	case 0:
		from := &source{}
		from.FieldRef.APIVersion, from.FieldRef.FieldPath = "v1", "metadata.name"
		return variable{Name: sessionVariable, ValueFrom: from}
	case 1:
		pod = "pod-" + pod
	}
	// The end is what tells replicas apart.
	return variable{Name: sessionVariable, Value: pod[max(0, len(pod)-64):]}
}

func (in *injection) needsMount(c *container) bool {
	if c.mountsToken() {
		return false
	}
	other := c.mountAt(in.mountPath)
	if other != nil {
		in.warn("container %.63q mounts the volume %.63q where the token belongs; remove that mount, unless it has the token", c.Name, other.Name)
	}
	return other == nil
}
