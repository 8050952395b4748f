package doctor

import (
	"context"
	"errors"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

// A webhook holds the fields that doctor reads from one webhook of a MutatingWebhookConfiguration.
type webhook struct {
	Name         string `json:"name"`
	ClientConfig struct {
		URL     string `json:"url"`
		Service *struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
			Port      int    `json:"port"`
		} `json:"service"`
		CABundle []byte `json:"caBundle"`
	} `json:"clientConfig"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	ObjectSelector    *metav1.LabelSelector `json:"objectSelector"`
}

// injectorName matches the names under which irsad's webhook and amazon-eks-pod-identity-webhook are usually installed.
var injectorName = regexp.MustCompile(`pod-identity|iam-for-pods|irsa`)

func (c *checker) checkWebhook(ctx context.Context) Check {
	if reason := c.reasonToSkipInjection(); reason != "" {
		return skip("%s", reason)
	}
	if c.isDryRunInjected() {
		return pass("a webhook or an admission policy injects the role")
	}
	if err := c.loadWebhooks(ctx); err != nil {
		return skip("%v", err)
	}
	if len(c.webhooks) == 0 && c.dryRunPod == nil {
		return skip("the dry run was refused, and no webhook has a name that irsad recognises")
	}
	if len(c.webhooks) == 0 {
		return fail("a new pod gets no role, and no MutatingWebhookConfiguration is named like irsad's or AWS's webhook").
			withFix("Install the webhook, with the chart's webhook.enabled, or install the admission policy.")
	}
	namespace, err := readObject[corev1.Namespace](ctx, c.Cluster, "namespaces", kube.ObjectName{Name: c.ServiceAccount.Namespace})
	if err != nil {
		return skip("%v", err)
	}
	if namespace == nil {
		return skip("the namespace %s does not exist", c.ServiceAccount.Namespace)
	}

	namespaceLabels := labels.Set(namespace.Labels)
	podLabels := labels.Set(newDryRunPod(c.ServiceAccount, c.pod).Labels)
	last := c.webhooks[len(c.webhooks)-1]
	c.webhooks = slices.DeleteFunc(c.webhooks, func(hook webhook) bool {
		return !selects(hook.NamespaceSelector, namespaceLabels) || !selects(hook.ObjectSelector, podLabels)
	})
	if len(c.webhooks) == 0 {
		return fail("the webhook %.100s selects namespaces with %.300q and pods with %.300q, but the namespace has %.300q and the pod %.300q",
			last.Name, metav1.FormatLabelSelector(last.NamespaceSelector), metav1.FormatLabelSelector(last.ObjectSelector),
			namespaceLabels.String(), podLabels.String()).
			withFix("Change the labels, or the webhook's selectors.")
	}
	return c.checkWebhookEndpoints(ctx, c.webhooks[0])
}

// CheckWebhookInstalled reports whether a cluster has a webhook that injects roles and, if so, whether that can answer.
// It looks at no pod. With an error, neither is known.
func CheckWebhookInstalled(ctx context.Context, cluster *client.Client) (isInstalled, isUp bool, err error) {
	c := &checker{Options: Options{Cluster: cluster}}
	if err := c.loadWebhooks(ctx); err != nil || len(c.webhooks) == 0 {
		return false, false, err
	}
	check := c.checkWebhookEndpoints(ctx, c.webhooks[0])
	if check.Status == Skip {
		return false, false, errors.New(check.Detail)
	}
	return true, check.Status == Pass, nil
}

// loadWebhooks finds the webhooks that, by their names, inject roles.
func (c *checker) loadWebhooks(ctx context.Context) error {
	type configuration struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Webhooks []webhook         `json:"webhooks"`
	}
	_, err := client.List(ctx, c.Cluster, client.WebhookConfigurations(), func(config *configuration) {
		for _, hook := range config.Webhooks {
			if injectorName.MatchString(config.Metadata.Name + " " + hook.Name) {
				c.webhooks = append(c.webhooks, hook)
			}
		}
	})
	return err
}

// selects takes a selector that is missing or invalid to match, so that doctor blames a selector only if it is certain.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(set)
}

//nolint:staticcheck // Endpoints are deprecated, but every version serves them, and one GET reads all of a Service's.
func (c *checker) checkWebhookEndpoints(ctx context.Context, hook webhook) Check {
	service := hook.ClientConfig.Service
	if service == nil {
		return pass("the webhook %.100s at %.300s selects this pod", hook.Name, hook.ClientConfig.URL)
	}
	name := kube.ObjectName{Namespace: service.Namespace, Name: service.Name}
	endpoints, err := readObject[corev1.Endpoints](ctx, c.Cluster, "endpoints", name)
	if err != nil {
		return skip("%v", err)
	}
	hasReadyPod := func(subset corev1.EndpointSubset) bool { return len(subset.Addresses) > 0 }
	if endpoints == nil || !slices.ContainsFunc(endpoints.Subsets, hasReadyPod) {
		return fail("the webhook %.100s selects this pod, but its Service %s has no ready pod", hook.Name, name).
			withFix("Start the webhook. The log of its pods says why they are not ready.")
	}
	return pass("the webhook %.100s at the Service %s selects this pod", hook.Name, name)
}
