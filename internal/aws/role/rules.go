package role

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/policy"
)

// Rules are what a pipeline imposes on every role of a folder. They come from flags, so that a pull request cannot change them.
type Rules struct {
	boundary, namePrefix, path string
	// namespaces has the namespaces, or patterns of them, that each file or subfolder may name.
	namespaces map[string][]string
	// isTiedByName ties each other file or subfolder at the top to the namespace of its own name.
	isTiedByName bool
}

// A Rule is a flag that sets one of the Rules.
type Rule struct {
	Name, Usage string
	IsBool      bool
	Set         func(r *Rules, text string) error
}

// IAMRules returns the flags of the rules that IAM can enforce too.
func IAMRules() []Rule {
	return []Rule{
		{Name: "permissions-boundary", Usage: "give every role the boundary `ARN`", Set: func(r *Rules, text string) (err error) {
			r.boundary, err = parseBoundary(text)
			return err
		}},
		{Name: "name-prefix", Usage: "begin every role's name with `PREFIX`, which may have " + clusterVariable, Set: (*Rules).setNamePrefix},
		{Name: "path", Usage: "give every role the `PATH`, such as /k8s/", Set: func(r *Rules, text string) (err error) {
			r.path, err = parsePath(text)
			return err
		}},
	}
}

// AllRules returns the flags of all rules.
func AllRules() []Rule {
	return append(IAMRules(),
		Rule{
			Name: "namespaces", Set: (*Rules).addNamespaces,
			Usage: "let a file or subfolder name only these namespaces, as `PLACE=NAMESPACE,...`; repeats",
		},
		Rule{
			Name: "namespace-by-name", IsBool: true, Usage: "let each file or subfolder at the top name only the namespace of its own name",
			Set: func(r *Rules, text string) (err error) {
				r.isTiedByName, err = parseBool(text)
				return err
			},
		})
}

func (r *Rules) setNamePrefix(text string) error {
	if !roleName.MatchString(strings.ReplaceAll(text, clusterVariable, "x")) {
		return errors.New("must be letters, digits, _+=,.@- and " + clusterVariable)
	}
	r.namePrefix = text
	return nil
}

// namespacePattern has no ?, so that a pattern which matches another pattern also matches all that the other does.
var namespacePattern = regexp.MustCompile(`^[a-z0-9*-]{1,63}$`)

func (r *Rules) addNamespaces(text string) error {
	place, list, _ := strings.Cut(text, "=")
	place = path.Clean(strings.TrimSpace(place))
	if !filepath.IsLocal(place) {
		return errors.New("must begin with a path within the folder, such as teams/shop")
	}
	if r.namespaces == nil {
		r.namespaces = map[string][]string{}
	}
	for namespace := range strings.SplitSeq(list, ",") {
		namespace = strings.TrimSpace(namespace)
		if !namespacePattern.MatchString(namespace) {
			return errors.New("must be a file or subfolder and its namespaces, such as teams/shop=shop,shop-*")
		}
		r.namespaces[place] = append(r.namespaces[place], namespace)
	}
	return nil
}

// Fence returns what a pipeline's IAM policy must enforce. It fails unless that would keep the pipeline from its own role.
func (r Rules) Fence(clusterName string) (policy.RoleFence, error) {
	prefix, err := withClusterName(r.namePrefix, clusterName)
	switch {
	case err != nil:
		return policy.RoleFence{}, fmt.Errorf("--name-prefix %w", err)
	case r.boundary == "":
		return policy.RoleFence{}, errors.New("a pipeline that may create roles with no boundary is the account's administrator; " +
			"pass --permissions-boundary")
	case prefix == "" && len(r.path) <= len("/"):
		return policy.RoleFence{}, errors.New("the pipeline could change every role of the account; pass --name-prefix or --path")
	}
	return policy.RoleFence{Boundary: r.boundary, Path: r.path, NamePrefix: prefix}, nil
}

// impose gives a Spec what the rules demand, and refuses one that asks for something else. file is its path within the folder.
func (r Rules) impose(spec *Spec, file string, cluster Cluster) error {
	prefix, err := withClusterName(r.namePrefix, cluster.Name)
	if err != nil {
		return fmt.Errorf("--name-prefix %w", err)
	}
	switch {
	case !spec.isNameImplied:
	case strings.Contains(r.namePrefix, clusterVariable):
		spec.implyName(prefix)
	default:
		spec.implyName(prefix + cluster.DefaultPrefix)
	}
	boundary := policy.BoundaryIn(r.boundary, spec.account)
	if prefix != "" { // IAM matches the path and the name as one text, so it can enforce a prefix only under a known path.
		r.path = cmp.Or(r.path, "/")
	}
	switch {
	case !strings.HasPrefix(spec.name, prefix):
		return fmt.Errorf("the name %s does not begin with %s, as the pipeline requires; rename the role", spec.name, prefix)
	case boundary != "" && spec.boundary != "" && spec.boundary != boundary:
		return fmt.Errorf("the pipeline requires the boundary %s; remove permissions-boundary", boundary)
	case r.path != "" && spec.path != "" && spec.path != r.path:
		return fmt.Errorf("the pipeline requires the path %s; remove path", r.path)
	case r.path != "" && spec.arn != "" && !strings.HasSuffix(spec.arn, ":role"+r.path+spec.name):
		return fmt.Errorf("the pipeline requires the path %s, which the role's ARN lacks", r.path)
	}
	if boundary != "" {
		spec.boundary = boundary
	}
	if r.path != "" {
		spec.path = r.path
	}
	if spec.namespaces, err = r.namespacesOf(file); err != nil {
		return err
	}
	if outsider := spec.firstOutsider(spec.subjects); outsider != "" {
		return fmt.Errorf("%s is outside this file's namespaces, which are %s; move the role to the file of that namespace",
			outsider, strings.Join(spec.namespaces, ", "))
	}
	return nil
}

// namespacesOf returns those of the deepest place that has the file, or nil if there is no such rule at all.
func (r Rules) namespacesOf(file string) ([]string, error) {
	for place := file; place != "."; place = path.Dir(place) {
		if namespaces := r.namespaces[place]; namespaces != nil {
			return namespaces, nil
		}
	}
	top, _, isInSubfolder := strings.Cut(file, "/")
	if !isInSubfolder {
		top = strings.TrimSuffix(top, path.Ext(top))
	}
	switch {
	case r.isTiedByName && policy.HasWildcard(top):
		return nil, fmt.Errorf("%.100q is no namespace's name; rename the file or its folder", top)
	case r.isTiedByName:
		return []string{top}, nil
	case r.namespaces["."] != nil || r.namespaces == nil:
		return r.namespaces["."], nil
	}
	return nil, errors.New("the pipeline gives this file no namespace; move the file, or have it added to --namespaces")
}

// firstOutsider returns one of the subjects that is outside the Spec's namespaces, as NAMESPACE/NAME, or "".
func (s Spec) firstOutsider(subjects []string) string {
	for _, subject := range subjects {
		namespace, _, _ := strings.Cut(shortSubject(subject), "/")
		if s.namespaces != nil && !slices.ContainsFunc(s.namespaces, func(pattern string) bool { return policy.Like(pattern, namespace) }) {
			return shortSubject(subject)
		}
	}
	return ""
}
