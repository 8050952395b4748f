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
)

var serviceAccounts = client.Collection{Resource: "serviceaccounts"}

// A binding is a ServiceAccount that gets a role, or loses it.
type binding struct {
	account kube.ObjectName
	arn     string
	isLost  bool
}

func (m Manager) annotationKey() string { return m.Injection.AnnotationPrefix + "/role-arn" }

func (m Manager) annotatedRole(sa *corev1.ServiceAccount) string {
	role, _ := m.Injection.RoleOf(sa.Annotations)
	return role.ARN
}

func (m Manager) readAccount(ctx context.Context, name kube.ObjectName) (*corev1.ServiceAccount, error) {
	return client.Read[corev1.ServiceAccount](ctx, m.Cluster, serviceAccounts.In(name.Namespace), name.Name)
}

func (m Manager) planAnnotations(ctx context.Context, plan *Plan, spec Spec, arn string, o Options) error {
	if m.Cluster == nil || spec.roleOnly {
		return nil
	}
	names := serviceAccountsOf(spec.subjects)
	if len(names) < len(spec.subjects) {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("role %s: a wildcard annotates no ServiceAccount; give those that need it %s=%s", spec.name, m.annotationKey(), arn))
	}
	var errs []error
	for _, name := range names {
		plan.bindings = append(plan.bindings, binding{account: name, arn: arn})
		errs = append(errs, m.planAnnotation(ctx, plan, name, arn, o))
	}
	return errors.Join(errs...)
}

func (m Manager) planAnnotation(ctx context.Context, plan *Plan, name kube.ObjectName, arn string, o Options) error {
	sa, err := m.readAccount(ctx, name)
	if err != nil {
		return fmt.Errorf("%w, or pass --role-only", err)
	}
	if sa == nil {
		return m.planNewAccount(ctx, plan, name, arn)
	}
	switch current := m.annotatedRole(sa); {
	case current == arn:
	case current == "":
		plan.Changes = append(plan.Changes, m.annotate(sa, &arn, "annotate with "+arn))
	case o.Overwrite:
		plan.Changes = append(plan.Changes, m.annotate(sa, &arn, fmt.Sprintf("annotate with %s, in place of %.300q", arn, current)))
	default:
		return fmt.Errorf("the ServiceAccount %s names the role %.300q; pass --overwrite-annotation to replace that, or --role-only to leave it", name, current)
	}
	return nil
}

func (m Manager) planNewAccount(ctx context.Context, plan *Plan, name kube.ObjectName, arn string) error {
	switch exists, err := m.Cluster.Get(ctx, "namespaces", kube.ObjectName{Name: name.Namespace}, &corev1.Namespace{}); {
	case apierrors.IsForbidden(err): // creating will tell
	case err != nil:
		return err
	case !exists:
		return fmt.Errorf("the namespace %s does not exist; run `%screate namespace %[1]s`, or pass --role-only", name.Namespace, m.Kubectl)
	}
	sa := &corev1.ServiceAccount{ObjectMeta: name.Meta()}
	sa.Annotations = map[string]string{m.annotationKey(): arn}
	plan.Changes = append(plan.Changes, Change{
		Action: Create, Resource: "serviceaccount", Name: name.String(), Details: []string{"annotate with " + arn},
		apply: func(ctx context.Context) error { return m.Cluster.Save(ctx, serviceAccounts.Resource, sa) },
	})
	return nil
}

// annotate sets the annotation, or with nil removes it, unless someone has changed it meanwhile.
func (m Manager) annotate(planned *corev1.ServiceAccount, arn *string, detail string) Change {
	name := kube.ObjectName{Namespace: planned.Namespace, Name: planned.Name}
	apply := func(ctx context.Context) error {
		now, err := m.readAccount(ctx, name)
		switch {
		case err != nil:
			return err
		case arn == nil && (now == nil || m.annotatedRole(now) != m.annotatedRole(planned)):
			return nil
		case now == nil || m.annotatedRole(now) != "" && m.annotatedRole(now) != m.annotatedRole(planned):
			return errors.New("it has changed since the plan; run the command again")
		}
		return m.Cluster.Patch(ctx, serviceAccounts.In(name.Namespace), name.Name, annotationPatch(now.ResourceVersion, m.annotationKey(), arn))
	}
	return Change{Action: Update, Resource: "serviceaccount", Name: name.String(), Details: []string{detail}, apply: apply}
}

func annotationPatch(version, key string, value *string) []byte {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = version, map[string]*string{key: value}
	data, _ := json.Marshal(patch) // strings always encode
	return data
}

// planRemovals takes the annotation off the ServiceAccounts that name the role and are about to lose it.
func (m Manager) planRemovals(ctx context.Context, plan *Plan, subjects []string, d decision) error {
	if m.Cluster == nil || len(subjects) == 0 {
		return nil
	}
	// The kubeconfig may be that of another cluster, which shares the role and keeps it.
	if signing := m.otherIssuer(ctx); signing != "" && d.change.Trust != "" {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the cluster signs as %.300q, not as %s, so its annotations with %s stay; check --context", signing, m.IssuerURL, d.arn))
		return nil
	}
	for _, pattern := range subjects {
		_, err := client.List(ctx, m.Cluster, candidatesFor(pattern), func(sa *corev1.ServiceAccount) {
			lost := binding{account: kube.ObjectName{Namespace: sa.Namespace, Name: sa.Name}, arn: d.arn, isLost: true}
			covers := func(pattern string) bool { return policy.Like(short(pattern), lost.account.String()) }
			if m.annotatedRole(sa) == d.arn && covers(pattern) && !slices.ContainsFunc(d.after.subjects, covers) && !slices.Contains(plan.bindings, lost) {
				plan.bindings = append(plan.bindings, lost)
				plan.Changes = append(plan.Changes, m.annotate(sa, nil, "remove the annotation with "+d.arn))
			}
		})
		if err != nil {
			return fmt.Errorf("%w, or pass --no-cluster to leave annotations as they are", err)
		}
	}
	return nil
}

func candidatesFor(pattern string) client.Collection {
	if namespace, _, _ := strings.Cut(short(pattern), "/"); !strings.ContainsAny(namespace, "*?") {
		return serviceAccounts.In(namespace)
	}
	return serviceAccounts
}

// planAbsent clears what still names a role that is gone. A name that was only guessed must not pass for success.
func (m Manager) planAbsent(ctx context.Context, plan *Plan, spec Spec) error {
	if spec.arn != "" && !strings.Contains(spec.arn, "::"+m.Account.ID+":role/") {
		return checkARN(spec, nil)
	}
	if spec.isNameImplied && m.Cluster != nil {
		sa, err := m.readAccount(ctx, serviceAccountsOf(spec.subjects)[0])
		if err != nil {
			return err
		}
		if sa != nil && m.annotatedRole(sa) != "" && m.annotatedRole(sa) != m.arnOf(spec) {
			return fmt.Errorf("there is none of that name, and the ServiceAccount names %.300q; give the role's name or ARN", m.annotatedRole(sa))
		}
	}
	plan.Warnings = append(plan.Warnings, fmt.Sprintf("role %s: there is none of that name in the account %s; see `irsad role list`", spec.name, m.Account.ID))
	return m.planRemovals(ctx, plan, spec.subjects, decision{arn: m.arnOf(spec)})
}

// planRestarts finds the pods that are behind their ServiceAccount, since a pod gets its role only as it is created.
func (m Manager) planRestarts(ctx context.Context, plan *Plan) {
	var namespaces []string
	for _, b := range plan.bindings {
		namespaces = lists.SortedUnion(namespaces, []string{b.account.Namespace})
	}
	for _, namespace := range namespaces {
		commands, err := m.Cluster.Restarts(ctx, namespace, func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(plan.bindings, func(b binding) bool { return b.outdates(pod) })
		})
		if err != nil {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("cannot tell which pods in %s need a restart: %v", namespace, err))
		}
		plan.Restarts = append(plan.Restarts, each(m.Kubectl, commands, strings.Clone)...)
	}
}

func (b binding) outdates(pod *corev1.Pod) bool {
	hasRole := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.Contains(c.Env, corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: b.arn})
	})
	return b.account == kube.ObjectName{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName} && hasRole == b.isLost
}
