package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/yamlfile"
)

// MaxSize is the size of the largest stream that Filter accepts.
const MaxSize = 8 << 20

// A kind is a Kubernetes kind in its API group.
type kind struct{ group, name string }

var (
	clusterKind              = kind{"cluster.x-k8s.io", "Cluster"}
	classKind                = kind{"cluster.x-k8s.io", "ClusterClass"}
	controlPlaneKind         = kind{"controlplane.cluster.x-k8s.io", "KubeadmControlPlane"}
	controlPlaneTemplateKind = kind{"controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate"}
	awsClusterKind           = kind{"infrastructure.cluster.x-k8s.io", "AWSCluster"}
	resourceSetKind          = kind{"addons.cluster.x-k8s.io", "ClusterResourceSet"}
	configMapKind            = kind{"", "ConfigMap"}
)

// A stream is the input as a list of documents, and the Kubernetes objects in those.
type stream struct {
	documents []*document
	objects   map[kind][]*object
	byName    map[objectKey][]*object
}

type objectKey struct {
	kind kind
	name string
}

// A document keeps its text, so that it can be copied unless it is edited.
type document struct {
	// lines begin with the document's "---", if it has one. firstLine is the number of that line in the input.
	lines     []string
	firstLine int
	// root is empty for a document that has only comments.
	root     node
	isEdited bool
}

// An object is the root of a document, or an item of a List.
type object struct {
	node
	kind                     kind
	version, namespace, name string
}

func (o *object) String() string {
	return fmt.Sprintf("the %s %.320s", o.kind.name, strings.TrimPrefix(o.namespace+"/"+o.name, "/"))
}

var (
	// yamlLine also ends a line at the three further characters that the parser counts as line breaks.
	yamlLine       = regexp.MustCompile(`[^\n\x{85}\x{2028}\x{2029}]*[\n\x{85}\x{2028}\x{2029}]`)
	documentMarker = regexp.MustCompile(`^---\s`)
)

func parseStream(input []byte) (*stream, error) {
	if len(input) > MaxSize {
		return nil, errors.New("is larger than the limit of 8 MiB; filter one cluster's manifests at a time")
	}
	roots, err := yamlfile.Documents(input, "irsad reads YAML documents with --- between them")
	if err != nil {
		return nil, err
	}
	s := &stream{objects: map[kind][]*object{}, byName: map[objectKey][]*object{}}
	s.documents = splitDocuments(string(textfile.Normalize(input)))
	for i, each := range s.documents {
		isLast := i == len(s.documents)-1
		if len(roots) > 0 && (isLast || roots[0].Line < s.documents[i+1].firstLine) {
			if roots[0].Kind == yaml.AliasNode {
				return nil, fmt.Errorf("line %d: the document is an alias; write it out", roots[0].Line)
			}
			each.root = node{Node: yamlfile.Expand(roots[0]), document: each}
			s.addObjects(each.root)
			roots = roots[1:]
		}
	}
	if len(roots) > 0 {
		return nil, fmt.Errorf("line %d: a document begins without ---; add that line before it", roots[0].Line)
	}
	return s, nil
}

func splitDocuments(text string) (documents []*document) {
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	for i, line := range yamlLine.FindAllString(text, -1) {
		if i == 0 || documentMarker.MatchString(line) {
			documents = append(documents, &document{firstLine: i + 1})
		}
		last := documents[len(documents)-1]
		last.lines = append(last.lines, line)
	}
	return documents
}

func (s *stream) addObjects(root node) {
	if root.at("kind").text() == "List" {
		for _, item := range root.at("items").items() {
			s.addObjects(item)
		}
		return
	}
	group, version, hasGroup := strings.Cut(root.at("apiVersion").text(), "/")
	if !hasGroup {
		group, version = "", group
	}
	added := &object{
		node: root, kind: kind{group, root.at("kind").text()}, version: version,
		namespace: root.at("metadata", "namespace").text(), name: root.at("metadata", "name").text(),
	}
	key := objectKey{added.kind, added.name}
	s.objects[added.kind] = append(s.objects[added.kind], added)
	s.byName[key] = append(s.byName[key], added)
}

func (s *stream) all(wanted kind) []*object { return s.objects[wanted] }

// find returns nil if the stream has no such object. An object with no namespace may be applied in any, so it is the second choice.
func (s *stream) find(wanted kind, namespace, name string) (found *object) {
	for _, candidate := range s.byName[objectKey{wanted, name}] {
		if candidate.namespace == namespace {
			return candidate
		}
		if candidate.namespace == "" || namespace == "" {
			found = candidate
		}
	}
	return found
}

// add appends a new document.
func (s *stream) add(root node) {
	root.document = &document{lines: []string{"---\n"}, firstLine: root.Line, isEdited: true}
	root.document.root = root
	s.documents = append(s.documents, root.document)
}

func (s *stream) encode() ([]byte, error) {
	var output bytes.Buffer
	for _, each := range s.documents {
		if !each.isEdited {
			output.WriteString(strings.Join(each.lines, ""))
			continue
		}
		text, err := each.encode()
		if err != nil {
			return nil, fmt.Errorf("the document at line %d cannot be written: %w", each.firstLine, err)
		}
		output.WriteString(text)
	}
	return output.Bytes(), nil
}

// encode writes an edited document. It copies the comments around the root from the text, as the parser gives some to no node.
func (d *document) encode() (string, error) {
	before := strings.Join(d.lines[:d.root.Line-d.firstLine], "")
	if before == "" && documentMarker.MatchString(d.lines[0]) {
		before = "---\n"
	}
	d.root.HeadComment = ""
	d.root.Content[0].HeadComment = ""
	normalizeStyles(d.root.Node, d.root.Style == yaml.FlowStyle)

	var body strings.Builder
	encoder := yaml.NewEncoder(&body)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(encoder.Encode(d.root.Node), encoder.Close()); err != nil {
		return "", err
	}
	var after string
	for _, line := range slices.Backward(d.lines) {
		if !strings.HasPrefix(line, "#") && strings.TrimSpace(line) != "" {
			break
		}
		if strings.HasPrefix(line, "#") && !strings.Contains(body.String(), line) {
			after = line + after
		}
	}
	return before + body.String() + after, nil
}

// normalizeStyles avoids two styles. The encoder adds line ends to some folded text, which would change a node's files,
// and kubectl takes a stream that begins with a brace for JSON.
func normalizeStyles(n *yaml.Node, wasJSON bool) {
	if n.Style&yaml.FoldedStyle != 0 {
		n.Style = n.Style&^yaml.FoldedStyle | yaml.LiteralStyle
	}
	if wasJSON {
		n.Style &^= yaml.FlowStyle
	}
	for _, child := range n.Content {
		normalizeStyles(child, wasJSON)
	}
}
