package inject

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"
)

// The labels that a pod may have.
const (
	// SkipLabel opts a pod out, whatever its value and the annotation prefix.
	SkipLabel = "eks.amazonaws.com/skip-pod-identity-webhook"
	// RequiredLabel has a pod refused rather than admitted on doubt.
	RequiredLabel = ownPrefix + "/required"

	mirrorAnnotation = "kubernetes.io/config.mirror"
)

// A Pod has the few fields that the rules read. It is never written back, so
// what it lacks cannot be lost.
type Pod struct {
	Metadata struct {
		Name              string      `json:"name"`
		Namespace         string      `json:"namespace"`
		UID               string      `json:"uid"`
		DeletionTimestamp string      `json:"deletionTimestamp"`
		Labels            podLabels   `json:"labels"`
		Annotations       Annotations `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		ServiceAccountName  string       `json:"serviceAccountName"`
		NodeSelector        nodeSelector `json:"nodeSelector"`
		OS                  named        `json:"os"`
		Volumes             []named      `json:"volumes"`
		InitContainers      []container  `json:"initContainers"`
		Containers          []container  `json:"containers"`
		EphemeralContainers []container  `json:"ephemeralContainers"`
	} `json:"spec"`
}

type podLabels struct {
	Skip     *string `json:"eks.amazonaws.com/skip-pod-identity-webhook"`
	Required string  `json:"irsad.dev/required"`
}

type nodeSelector struct {
	OS     string `json:"kubernetes.io/os"`
	BetaOS string `json:"beta.kubernetes.io/os"`
}

type named struct {
	Name string `json:"name"`
}

type container struct {
	Name   string    `json:"name"`
	Env    variables `json:"env"`
	Mounts []mount   `json:"volumeMounts"`
}

type mount struct {
	Name     string `json:"name"`
	ReadOnly bool   `json:"readOnly"`
	Path     string `json:"mountPath"`
}

// maxContainers bounds a patch, which grows by some 700 bytes for each.
const maxContainers = 1000

// Check refuses a pod that no patch can be made for. The API server would refuse it too, or no node could run it.
func (p *Pod) Check() error {
	for _, containers := range [][]container{p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers} {
		if len(containers) > maxContainers {
			return errors.New("the pod has more than the limit of 1,000 containers of one kind")
		}
		if isIn(containers, "") {
			return errors.New("the pod has a container with no name")
		}
	}
	return nil
}

// ServiceAccount returns its name, or "" for a pod that must be left alone. A
// mirror pod is one: the API server refuses it if it has a token.
func (p *Pod) ServiceAccount() string {
	_, isMirror := p.Metadata.Annotations[mirrorAnnotation]
	switch {
	case isMirror || p.Metadata.Labels.Skip != nil:
		return ""
	case p.Spec.ServiceAccountName == "":
		return "default"
	}
	return p.Spec.ServiceAccountName
}

func (p *Pod) isWindows() bool {
	return slices.Contains([]string{p.Spec.OS.Name, p.Spec.NodeSelector.OS, p.Spec.NodeSelector.BetaOS}, "windows")
}

func (p *Pod) hasTokenVolume() bool { return slices.Contains(p.Spec.Volumes, named{TokenVolume}) }

func isIn(containers []container, name string) bool {
	return slices.ContainsFunc(containers, func(c container) bool { return c.Name == name })
}

// variable returns nil if the container has none of that name.
func (c *container) variable(name string) *variable { return c.Env.find(name) }

func (c *container) has(name string) bool { return c.variable(name) != nil }

func (c *container) hasIdentity() bool { return c.has(roleVariable) || c.has(tokenVariable) }

func (c *container) hasRegion() bool { return c.has(regionVariable) || c.has(defaultRegionVariable) }

func (c *container) expects(tokenFile string) bool {
	token := c.variable(tokenVariable)
	return token != nil && token.Value == tokenFile
}

func (c *container) mountsToken() bool {
	return slices.ContainsFunc(c.Mounts, func(m mount) bool { return m.Name == TokenVolume })
}

func (c *container) mountAt(dir string) *mount {
	if i := slices.IndexFunc(c.Mounts, func(m mount) bool { return path.Clean(m.Path) == dir }); i >= 0 {
		return &c.Mounts[i]
	}
	return nil
}

func (s Settings) tokenFileIn(pod *Pod) string {
	if pod.isWindows() {
		return "C:" + strings.ReplaceAll(s.MountPath+"/token", "/", `\`)
	}
	return s.MountPath + "/token"
}

// A choice is the containers that a pod's annotations leave to be served.
type choice struct {
	skip, include []string
}

// Serves reports whether a pod's annotations leave a container to be served.
func (s Settings) Serves(pod Annotations, container string) bool {
	return s.choiceOf(pod).has(container)
}

func (s Settings) choiceOf(pod Annotations) choice {
	return choice{
		skip:    names(s.annotation(pod, "skip-containers")),
		include: names(s.addition(pod, "include-containers")),
	}
}

// names returns them sorted. No container's name has a space or a quote, so CSV reads right too.
func names(list string) []string {
	found := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '"' || unicode.IsSpace(r) })
	slices.Sort(found)
	return slices.Compact(found)
}

func (c choice) has(name string) bool {
	_, skipped := slices.BinarySearch(c.skip, name)
	_, included := slices.BinarySearch(c.include, name)
	return !skipped && (included || len(c.include) == 0)
}

// Lacking names the containers of a pod with a role that should have it, and do not.
func (s Settings) Lacking(pod *Pod) (lacking []string) {
	chosen, tokenFile := s.choiceOf(pod.Metadata.Annotations), s.tokenFileIn(pod)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if chosen.has(c.Name) && (!c.hasIdentity() || c.expects(tokenFile) && !c.mountsToken() && c.mountAt(s.MountPath) == nil) {
			lacking = append(lacking, c.Name)
		}
	}
	return lacking
}
