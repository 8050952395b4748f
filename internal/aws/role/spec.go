package role

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/kube"
)

// These are IAM's fixed limits. irsad uses three of a role's 50 tags, and five in a set.
const (
	maxNameLength = 64
	maxTags       = 47
	maxInlineSize = 10240
)

// A Spec is one role as the user wants it. An empty field leaves that setting of the role as it is.
type Spec struct {
	name string
	// arn is set if the user named the role by its ARN. The role must then exist.
	arn string
	// subjects have the form system:serviceaccount:NAMESPACE:NAME, may have wildcards, and are sorted.
	subjects                    []string
	permissions                 iam.Permissions
	boundary, path, description string
	maxSessionSeconds           int32
	tags                        []iam.Tag
	roleOnly                    bool
	// account is the ID of one of the issuer's accounts, or "" for the caller's.
	account string
	// repositories are set for a role that only pulls images from them, and that the kubelet assumes in place of the pod.
	repositories []string
	// namespaces are those that the pipeline lets the role's file name. It is nil if there is no such rule.
	namespaces []string
	// origin is the file and line that the role is from, or "".
	origin string
	// isNameImplied is whether the name comes from the ServiceAccount's.
	isNameImplied bool
	// dir is the directory to which the paths of policy files are relative.
	dir string
}

// A Field is a flag of `role create`, and a key of a role in a file.
type Field struct {
	Name, Usage string
	IsBool      bool
	Set         func(s *Spec, text string) error
	repeats     bool
}

// Fields returns every Field but the name and the ServiceAccount, which the command line takes in other ways.
func Fields() []Field {
	return []Field{
		{Name: "policy-arn", Usage: "attach the managed policy `ARN`; repeats", Set: (*Spec).addPolicyARN, repeats: true},
		{
			Name: "policy-file", Usage: "put the JSON in `FILE` as an inline policy, named after the file; repeats",
			Set: (*Spec).addPolicyFile, repeats: true,
		},
		{Name: "permissions-boundary", Usage: "the `ARN` of the policy that bounds the role", Set: (*Spec).setBoundary},
		{Name: "path", Usage: "the role's `PATH`, such as /k8s/ (default: /)", Set: (*Spec).setPath},
		{Name: "description", Usage: "the role's description, as `TEXT`", Set: (*Spec).setDescription},
		{Name: "max-session-duration", Usage: "the longest session's `DURATION`, from 1h to 12h (default: 1h)", Set: (*Spec).setMaxSession},
		{Name: "tag", Usage: "tag the role with `KEY=VALUE`; repeats", Set: (*Spec).addTag, repeats: true},
		{Name: "account", Usage: "create the role in the issuer's further account `ID`, through its --account-role", Set: (*Spec).setAccount},
		{
			Name: "ecr-pull", Usage: "make a role that only pulls images from the repository `ARN`, which may have wildcards; repeats",
			Set: (*Spec).addRepository, repeats: true,
		},
		{Name: "role-only", Usage: "neither create nor annotate the ServiceAccount", Set: (*Spec).setRoleOnly, IsBool: true},
	}
}

var (
	roleName      = regexp.MustCompile(`^[\w+=,.@-]{1,64}$`)
	policyName    = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)
	roleARN       = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/([!-~]+/)?([\w+=,.@-]{1,64})$`)
	policyARN     = regexp.MustCompile(`^arn:aws[a-z-]*:iam::(\d{12}|aws):policy/([!-~]+/)?[\w+=,.@-]{1,128}$`)
	accountID     = regexp.MustCompile(`^\d{12}$`)
	repositoryARN = regexp.MustCompile(`^arn:aws[a-z-]*:ecr:[a-z0-9*-]+:\d{12}:repository/[a-z0-9._/*?-]+$`)
	// These leave the length to their callers: counted repeats would hold 8 MB in every process.
	rolePath   = regexp.MustCompile(`^/([!-~]+/)?$`)
	latin1Text = regexp.MustCompile(`^[\t\n\r -~\x{a1}-\x{ff}]*$`)
	tagText    = regexp.MustCompile(`^[\pL\pZ\pN_.:/+@-]+=[\pL\pZ\pN_.:/=+@-]*$`)

	errPolicyARN = errors.New("must be a policy's ARN, such as arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess")
)

// clusterVariable stands for --cluster-name in a role's name.
const clusterVariable = "${CLUSTER_NAME}"

func withClusterName(text, clusterName string) (string, error) {
	switch {
	case !strings.Contains(text, clusterVariable):
	case clusterName == "":
		return "", errors.New("has " + clusterVariable + ", but the settings give the cluster no name; pass --cluster-name")
	case !roleName.MatchString(clusterName):
		return "", fmt.Errorf("has %s, but %.100q cannot be part of a role's name; pass another --cluster-name", clusterVariable, clusterName)
	}
	return strings.ReplaceAll(text, clusterVariable, clusterName), nil
}

// setName takes a role's name or, for a role that exists, its ARN.
func (s *Spec) setName(text, clusterName string) error {
	text, err := withClusterName(text, clusterName)
	if err != nil {
		return err
	}
	if match := roleARN.FindStringSubmatch(text); match != nil {
		s.name = match[2]
		s.arn = text
		return nil
	}
	if !roleName.MatchString(text) {
		return errors.New("must be a role's ARN, or a name of at most 64 letters, digits and _+=,.@-")
	}
	s.name = text
	return nil
}

// SetRoleOnly leaves the ServiceAccounts themselves alone, as --role-only does.
func (s *Spec) SetRoleOnly() { s.roleOnly = true }

// addServiceAccount takes NAMESPACE/NAME, with the wildcards * and ?.
func (s *Spec) addServiceAccount(text string) error {
	if _, err := kube.ParseObjectName(strings.NewReplacer("*", "x", "?", "x").Replace(text)); err != nil {
		return err
	}
	s.subjects = insertSorted(s.subjects, subjectOf(text))
	return nil
}

func subjectOf(serviceAccount string) string {
	return policy.ServiceAccountPrefix + strings.Replace(serviceAccount, "/", ":", 1)
}

func (s *Spec) addPolicyARN(text string) error {
	if !policyARN.MatchString(text) {
		return errPolicyARN
	}
	s.permissions.PolicyARNs = insertSorted(s.permissions.PolicyARNs, text)
	return nil
}

func (s *Spec) addPolicyFile(path string) error {
	path = strings.TrimPrefix(path, "file://")
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.dir, path)
	}
	document, err := readPolicyFile(path)
	if err != nil {
		return err
	}
	return s.addInline(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), document)
}

func (s *Spec) addInline(name, document string) error {
	size := len(document)
	for _, other := range s.permissions.Inline {
		size += len(other.Document)
		if strings.EqualFold(other.Name, name) {
			return fmt.Errorf("is the second inline policy named %s; rename one", name)
		}
	}
	switch {
	case !policyName.MatchString(name):
		return errors.New("gives the inline policy its name, which must be at most 128 letters, digits and _+=,.@-; rename it")
	case size > maxInlineSize:
		return fmt.Errorf("brings the role's inline policies to %d characters, and IAM's limit is %d; make a managed policy of it",
			size, maxInlineSize)
	}
	s.permissions.Inline = append(s.permissions.Inline, iam.InlinePolicy{Name: name, Document: document})
	return nil
}

func (s *Spec) addRepository(text string) error {
	if !repositoryARN.MatchString(text) {
		return errors.New("must be a repository's ARN, such as arn:aws:ecr:eu-west-1:111122223333:repository/shop/*")
	}
	s.repositories = insertSorted(s.repositories, text)
	return nil
}

func (s *Spec) setAccount(text string) error {
	if !accountID.MatchString(text) {
		return errors.New("must be an account's ID of 12 digits")
	}
	s.account = text
	return nil
}

func (s *Spec) setBoundary(text string) (err error) {
	s.boundary, err = parseBoundary(text)
	return err
}

func parseBoundary(text string) (string, error) {
	if !policyARN.MatchString(text) {
		return "", errPolicyARN
	}
	return text, nil
}

func (s *Spec) setPath(text string) (err error) {
	s.path, err = parsePath(text)
	return err
}

func parsePath(text string) (string, error) {
	path := strings.TrimSuffix("/"+strings.Trim(text, "/"), "/") + "/"
	if len(path) > 512 || !rolePath.MatchString(path) {
		return "", errors.New("must be at most 512 ASCII characters with no space, such as /k8s/")
	}
	return path, nil
}

func (s *Spec) setDescription(text string) error {
	text = norm.NFC.String(text) // macOS writes an accent as a character of its own, which Latin-1 lacks.
	if utf8.RuneCountInString(text) > 1000 || !latin1Text.MatchString(text) {
		return errors.New("must be at most 1,000 characters of Latin-1")
	}
	s.description = text
	return nil
}

func (s *Spec) setMaxSession(text string) error {
	duration, err := time.ParseDuration(text)
	if err != nil {
		duration, err = time.ParseDuration(text + "s") // The AWS CLI takes a number of seconds.
	}
	if err != nil || duration < time.Hour || duration > 12*time.Hour {
		return errors.New("must be from 1h to 12h")
	}
	s.maxSessionSeconds = int32(duration.Seconds())
	return nil
}

func (s *Spec) addTag(text string) error {
	text = norm.NFC.String(text)
	key, value, _ := strings.Cut(text, "=")
	lower := strings.ToLower(key)
	switch {
	case !tagText.MatchString(text) || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
		return errors.New("must be KEY=VALUE, of at most 128 and 256 letters, digits, spaces and _.:/+@-")
	case strings.HasPrefix(lower, "aws:") || strings.HasPrefix(lower, "irsad.dev/"):
		return errors.New("has a prefix that is reserved for AWS or for irsad; use another key")
	case slices.ContainsFunc(s.tags, func(tag iam.Tag) bool { return strings.EqualFold(tag.Key, key) }):
		return errors.New("repeats a key, and IAM ignores case; remove one")
	case len(s.tags) == maxTags:
		return fmt.Errorf("is one tag too many; a role can have %d besides irsad's own", maxTags)
	}
	s.tags = append(s.tags, iam.Tag{Key: key, Value: value})
	return nil
}

func (s *Spec) setRoleOnly(text string) (err error) {
	s.roleOnly, err = parseBool(text)
	return err
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(strings.NewReplacer("yes", "true", "no", "false").Replace(strings.ToLower(text)))
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return value, nil
}

// complete adds what follows from the fields that were set: the policy of a role that only pulls, and the default name.
func (s *Spec) complete(cluster Cluster) error {
	if s.isForPulls() {
		if len(s.permissions.Inline)+len(s.permissions.PolicyARNs) > 0 {
			return errors.New("ecr-pull makes a role that only pulls, as every node can assume it; give the pod's own policies to a second role")
		}
		document, _ := compactPolicy(policy.PullPermissions(s.repositories)) // irsad has written it.
		if err := s.addInline("ecr-pull", document); err != nil {
			return fmt.Errorf("ecr-pull %w", err)
		}
	}
	switch {
	case s.name != "":
		return nil
	case len(s.subjects) != 1 || len(serviceAccountsOf(s.subjects)) != 1:
		return errors.New("the role needs a name, unless it is for one ServiceAccount with no wildcard")
	}
	s.implyName(cluster.DefaultPrefix)
	return nil
}

func (s Spec) isForPulls() bool { return len(s.repositories) > 0 }

// implyName names a role after its ServiceAccount. The dot keeps a-b/c and a/b-c apart, as no namespace has one.
// No ServiceAccount's name has a plus.
func (s *Spec) implyName(prefix string) {
	account := serviceAccountsOf(s.subjects)[0]
	s.name = prefix + account.Namespace + "." + account.Name
	if s.isForPulls() {
		s.name += "+ecr"
	}
	s.isNameImplied = true
	if len(s.name) > maxNameLength {
		s.name = fmt.Sprintf("%.55s-%.4x", s.name, sha256.Sum256([]byte(s.name)))
	}
}

// label names the role at the start of a message.
func (s Spec) label() string {
	if s.origin == "" {
		return "role " + s.name
	}
	return s.origin + ": role " + s.name
}

// serviceAccountsOf returns the ServiceAccounts that subjects name, and leaves out patterns.
func serviceAccountsOf(subjects []string) (names []kube.ObjectName) {
	for _, subject := range subjects {
		if name, err := kube.ParseObjectName(shortSubject(subject)); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// shortSubject returns a subject as NAMESPACE/NAME.
func shortSubject(subject string) string { return policy.Grant{Subject: subject}.String() }

// insertSorted adds an item to a sorted list, unless the list has it already.
func insertSorted(sorted []string, item string) []string {
	if i, isThere := slices.BinarySearch(sorted, item); !isThere {
		return slices.Insert(sorted, i, item)
	}
	return sorted
}
