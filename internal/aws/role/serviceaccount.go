package role

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/plan"
)

var serviceAccounts = client.Collection{Resource: "serviceaccounts"}

// A binding is a ServiceAccount that gets a role, or loses it.
type binding struct {
	account   kube.ObjectName
	arn       string
	isRemoved bool
}

func (m Manager) annotationKey() string { return m.Injection.AnnotationPrefix + "/role-arn" }

func (m Manager) annotatedRole(sa *corev1.ServiceAccount) string {
	role, _ := m.Injection.RoleOf(sa.Annotations)
	return role.ARN
}

func (m Manager) readServiceAccount(ctx context.Context, name kube.ObjectName) (*corev1.ServiceAccount, error) {
	return client.Read[corev1.ServiceAccount](ctx, m.Cluster, serviceAccounts.In(name.Namespace), name.Name)
}

func (m Manager) planAnnotations(ctx context.Context, result *Plan, spec Spec, arn string, options Options) error {
	if m.Cluster == nil || spec.roleOnly {
		return nil
	}
	names := serviceAccountsOf(spec.subjects)
	if len(names) < len(spec.subjects) {
		result.warnf("role %s: a wildcard annotates no ServiceAccount; annotate those that need the role with %s=%s",
			spec.name, m.annotationKey(), arn)
	}
	var errs []error
	for _, name := range names {
		result.bindings = append(result.bindings, binding{account: name, arn: arn})
		errs = append(errs, m.planAnnotation(ctx, result, name, arn, options))
	}
	return errors.Join(errs...)
}

func (m Manager) planAnnotation(ctx context.Context, result *Plan, name kube.ObjectName, arn string, options Options) error {
	sa, err := m.readServiceAccount(ctx, name)
	if err != nil {
		return fmt.Errorf("%w, or pass --role-only", err)
	}
	if sa == nil {
		return m.planNewServiceAccount(ctx, result, name, arn)
	}
	current := m.annotatedRole(sa)
	switch {
	case current == arn:
	case current == "":
		result.Changes = append(result.Changes, m.annotate(sa, &arn, "annotate with "+arn))
	case options.Overwrite:
		result.Changes = append(result.Changes, m.annotate(sa, &arn, fmt.Sprintf("annotate with %s, in place of %.300q", arn, current)))
	default:
		return fmt.Errorf("the ServiceAccount %s names the role %.300q; "+
			"pass --overwrite-annotation to replace that, or --role-only to leave it", name, current)
	}
	return nil
}

func (m Manager) planNewServiceAccount(ctx context.Context, result *Plan, name kube.ObjectName, arn string) error {
	exists, err := m.Cluster.Get(ctx, "namespaces", kube.ObjectName{Name: name.Namespace}, &corev1.Namespace{})
	switch {
	case apierrors.IsForbidden(err): // Creating the ServiceAccount will show whether the namespace exists.
	case err != nil:
		return err
	case !exists:
		return fmt.Errorf("the namespace %s does not exist; run `%screate namespace %[1]s`, or pass --role-only", name.Namespace, m.Kubectl)
	}
	sa := &corev1.ServiceAccount{ObjectMeta: name.Meta()}
	sa.Annotations = map[string]string{m.annotationKey(): arn}
	result.Changes = append(result.Changes, Change{Change: plan.Change{
		Action: plan.Create, Resource: "serviceaccount", Name: name.String(), Details: []string{"annotate with " + arn},
		Do: func(ctx context.Context) error { return m.Cluster.Save(ctx, serviceAccounts.Resource, sa) },
	}})
	return nil
}

// annotate returns the Change that sets the annotation, or removes it if arn is nil.
// It leaves alone an annotation that someone has changed since the plan.
func (m Manager) annotate(planned *corev1.ServiceAccount, arn *string, detail string) Change {
	name := kube.ObjectName{Namespace: planned.Namespace, Name: planned.Name}
	write := func(ctx context.Context) error {
		current, err := m.readServiceAccount(ctx, name)
		switch {
		case err != nil:
			return err
		case arn == nil && (current == nil || m.annotatedRole(current) != m.annotatedRole(planned)):
			return nil
		case current == nil || m.annotatedRole(current) != "" && m.annotatedRole(current) != m.annotatedRole(planned):
			return errors.New("it has changed since the plan; run the command again")
		}
		patch := annotationPatch(current.ResourceVersion, m.annotationKey(), arn)
		return m.Cluster.Patch(ctx, serviceAccounts.In(name.Namespace), name.Name, patch)
	}
	return Change{Change: plan.Change{
		Action: plan.Update, Resource: "serviceaccount", Name: name.String(), Details: []string{detail}, Do: write,
	}}
}

func annotationPatch(version, key string, value *string) []byte {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = version
	patch.Metadata.Annotations = map[string]*string{key: value}
	data, _ := json.Marshal(patch) // Strings always encode.
	return data
}

// planAnnotationRemovals removes the annotation from the ServiceAccounts that name the role and are about to lose it.
func (m Manager) planAnnotationRemovals(ctx context.Context, result *Plan, subjects []string, decided decision) error {
	if m.Cluster == nil || len(subjects) == 0 {
		return nil
	}
	// The kubeconfig may be that of another cluster, which shares the role and keeps it.
	if signing := m.otherIssuer(ctx); signing != "" && decided.change.Trust != "" {
		result.warnf("the cluster signs as %.300q, not as %s, so its annotations with %s stay; check --context",
			signing, m.IssuerURL, decided.arn)
		return nil
	}
	for _, pattern := range subjects {
		_, err := client.List(ctx, m.Cluster, candidatesFor(pattern), func(sa *corev1.ServiceAccount) {
			removal := binding{account: kube.ObjectName{Namespace: sa.Namespace, Name: sa.Name}, arn: decided.arn, isRemoved: true}
			covers := func(pattern string) bool { return policy.Like(shortSubject(pattern), removal.account.String()) }
			losesRole := m.annotatedRole(sa) == decided.arn && covers(pattern) && !slices.ContainsFunc(decided.after.subjects, covers)
			if losesRole && !slices.Contains(result.bindings, removal) {
				result.bindings = append(result.bindings, removal)
				result.Changes = append(result.Changes, m.annotate(sa, nil, "remove the annotation with "+decided.arn))
			}
		})
		if err != nil {
			return fmt.Errorf("%w, or pass --no-cluster to leave annotations as they are", err)
		}
	}
	return nil
}

// candidatesFor returns the smallest collection that holds every ServiceAccount that matches a pattern.
func candidatesFor(pattern string) client.Collection {
	if namespace, _, _ := strings.Cut(shortSubject(pattern), "/"); !policy.HasWildcard(namespace) {
		return serviceAccounts.In(namespace)
	}
	return serviceAccounts
}

// planMissingRole removes the annotations that still name a deleted role. It fails if irsad only derived the role's name
// from the ServiceAccount and that names another role, because success would then hide that nothing was deleted.
func (m Manager) planMissingRole(ctx context.Context, result *Plan, spec Spec) error {
	if spec.arn != "" && !strings.Contains(spec.arn, "::"+m.Account.ID+":role/") {
		return checkARN(spec, nil)
	}
	if spec.isNameImplied && m.Cluster != nil {
		sa, err := m.readServiceAccount(ctx, serviceAccountsOf(spec.subjects)[0])
		if err != nil {
			return err
		}
		if sa != nil && m.annotatedRole(sa) != "" && m.annotatedRole(sa) != m.arnOf(spec) {
			return fmt.Errorf("there is none of that name, and the ServiceAccount names %.300q; give the role's name or ARN", m.annotatedRole(sa))
		}
	}
	result.warnf("role %s: there is none of that name in the account %s; see `irsad role list`", spec.name, m.Account.ID)
	return m.planAnnotationRemovals(ctx, result, spec.subjects, decision{arn: m.arnOf(spec)})
}

// planRestarts finds the pods whose role differs from their ServiceAccount's, since a pod gets its role only when it is created.
func (m Manager) planRestarts(ctx context.Context, result *Plan) {
	var namespaces []string
	for _, b := range result.bindings {
		namespaces = lists.SortedUnion(namespaces, []string{b.account.Namespace})
	}
	for _, namespace := range namespaces {
		commands, err := m.Cluster.Restarts(ctx, namespace, func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(result.bindings, func(b binding) bool { return b.requiresRestartOf(pod) })
		})
		if err != nil {
			result.warnf("cannot tell which pods in %s need a restart: %v", namespace, err)
		}
		result.Restarts = append(result.Restarts, prefixEach(m.Kubectl, commands, strings.Clone)...)
	}
}

func (b binding) requiresRestartOf(pod *corev1.Pod) bool {
	hasRole := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.Contains(c.Env, corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: b.arn})
	})
	return b.account == kube.ObjectName{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName} && hasRole == b.isRemoved
}
