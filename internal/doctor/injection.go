package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
)

// trialPod passes the restricted level and a quota. It has the labels of like, by which webhooks choose.
func trialPod(account kube.ObjectName, like *corev1.Pod) *corev1.Pod {
	least := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, GenerateName: "irsad-doctor-", Labels: map[string]string{}}}
	pod.Spec = corev1.PodSpec{ServiceAccountName: account.Name, Containers: []corev1.Container{{
		Name: "doctor", Image: "registry.k8s.io/pause:3.10", Resources: corev1.ResourceRequirements{Requests: least, Limits: least},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}}
	if like != nil {
		maps.Copy(pod.Labels, like.Labels)
		delete(pod.Labels, inject.SkipLabel) // injection.variables names that
	}
	return pod
}

// A hook is one webhook of a MutatingWebhookConfiguration.
type hook struct {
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

var injectorName = regexp.MustCompile(`pod-identity|iam-for-pods|irsa`)

// isInjected reports whether the dry run got a role, after which no webhook needs looking at.
func (e *exam) isInjected() bool {
	return e.trial != nil && slices.ContainsFunc(e.trial.Spec.Containers, func(c corev1.Container) bool { return (&workload{container: c}).has(roleVariable) })
}

func (e *exam) whyNoTrial() string {
	switch {
	case e.ServiceAccount.Name == "":
		return "no ServiceAccount is named"
	case e.trial == nil && e.trialErr == nil:
		return "the pod has its credentials"
	case e.annotation("role-arn") == "" && !e.isInjected():
		return "the ServiceAccount is not known to have a role to inject"
	}
	return ""
}

func (e *exam) checkWebhook(ctx context.Context) Check {
	if why := e.whyNoTrial(); why != "" {
		return skip("%s", why)
	}
	if e.isInjected() {
		return pass("something injects the role")
	}
	if err := e.findHooks(ctx); err != nil {
		return skip("%v", err)
	}
	if len(e.hooks) == 0 {
		if e.trial == nil {
			return skip("no webhook has a name that irsad knows")
		}
		return fail("a new pod gets no role, and no MutatingWebhookConfiguration has irsad's or AWS's name").withFix("Install the webhook, with the chart's webhook.enabled, or the admission policy.")
	}
	namespace, err := client.Read[corev1.Namespace](ctx, e.Cluster, client.Collection{Resource: "namespaces"}, e.ServiceAccount.Namespace)
	if namespace == nil {
		return skip("%v", err)
	}
	last, podLabels := e.hooks[len(e.hooks)-1], trialPod(e.ServiceAccount, e.pod).Labels
	if e.hooks = slices.DeleteFunc(e.hooks, func(h hook) bool {
		return !selects(h.NamespaceSelector, namespace.Labels) || !selects(h.ObjectSelector, podLabels)
	}); len(e.hooks) == 0 {
		return fail("%.100s takes namespaces with %.300q and pods with %.300q, but the namespace has %.300q and the pod %.300q", last.Name, metav1.FormatLabelSelector(last.NamespaceSelector),
			metav1.FormatLabelSelector(last.ObjectSelector), labels.Set(namespace.Labels).String(), labels.Set(podLabels).String()).withFix("Change the labels, or the webhook's selectors.")
	}
	return e.checkEndpoints(ctx, e.hooks[0])
}

func (e *exam) findHooks(ctx context.Context) error {
	type configuration struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Webhooks []hook            `json:"webhooks"`
	}
	_, err := client.List(ctx, e.Cluster, client.WebhookConfigurations(), func(c *configuration) {
		for _, h := range c.Webhooks {
			if injectorName.MatchString(c.Metadata.Name + " " + h.Name) {
				e.hooks = append(e.hooks, h)
			}
		}
	})
	return err
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(set)
}

func (e *exam) checkEndpoints(ctx context.Context, h hook) Check {
	service := h.ClientConfig.Service
	if service == nil {
		return pass("%.100s takes this pod, at %.300s", h.Name, h.ClientConfig.URL)
	}
	name := kube.ObjectName{Namespace: service.Namespace, Name: service.Name}
	switch endpoints, err := client.Read[corev1.Endpoints](ctx, e.Cluster, in(name, "endpoints"), name.Name); { //nolint:staticcheck // One GET, in every version so far.
	case err != nil:
		return skip("%v", err)
	case endpoints == nil || !slices.ContainsFunc(endpoints.Subsets, func(s corev1.EndpointSubset) bool { return len(s.Addresses) > 0 }): //nolint:staticcheck // The same.
		return fail("%.100s takes this pod, but its Service %s has no ready pod", h.Name, name).withFix("Start the webhook; its pods' log says why they are not ready.")
	}
	return pass("%.100s takes this pod, at the Service %s", h.Name, name)
}

// address is "" for a Service, unless this is in the cluster too.
func (e *exam) address(h hook) (address, host string) {
	if service := h.ClientConfig.Service; service != nil {
		if host = service.Name + "." + service.Namespace + ".svc"; e.Cluster.Place().PodNamespace != "" {
			address = net.JoinHostPort(host, fmt.Sprint(cmp.Or(service.Port, 443)))
		}
		return address, host
	}
	parsed, err := url.Parse(h.ClientConfig.URL)
	if err != nil {
		return "", ""
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")), parsed.Hostname()
}

func (e *exam) checkWebhookCertificate(ctx context.Context) Check {
	if e.isInjected() || len(e.hooks) == 0 {
		return skip("%s", cmp.Or(e.whyNoTrial(), "it is looked at only if a known webhook fails to inject"))
	}
	const fix = "Put the CA of the webhook's certificate into caBundle, and keep GitOps tools from replacing that. irsad's webhook does so itself with its own CA."
	h := e.hooks[len(e.hooks)-1]
	trusted := pki.ParseBundle(h.ClientConfig.CABundle)
	address, host := e.address(h)
	switch {
	case len(trusted) == 0 && h.ClientConfig.Service != nil:
		return fail("the caBundle of %.100s has no certificate", h.Name).withFix(fix)
	case len(trusted) > 0 && !slices.ContainsFunc(trusted, func(c *x509.Certificate) bool { return time.Now().Before(c.NotAfter) }):
		return fail("the caBundle of %.100s expired at %s", h.Name, stamp(trusted[0].NotAfter)).withFix(fix)
	case address == "":
		return skip("its caBundle is current, but %s can be compared with it only from within the cluster", host)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := (&tls.Dialer{Config: &tls.Config{ServerName: host, InsecureSkipVerify: true}}).DialContext(ctx, "tcp", address) //nolint:gosec // Nothing is sent, and the chain is verified below.
	if err != nil {
		return warn("this machine cannot reach the webhook: %v", err).withFix("Check that it runs.")
	}
	defer conn.Close()
	served, roots := answer{Answer: issuer.Answer{Host: host, Certificates: conn.(*tls.Conn).ConnectionState().PeerCertificates}}, poolOf(trusted...)
	if len(trusted) == 0 {
		roots = nil // the API server then goes by its system's
	}
	if err := served.verify(roots); err != nil {
		return fail("%s serves a certificate from %.100q, which the caBundle of %.100s does not vouch for: %v", address, served.Certificates[0].Issuer, h.Name, err).withFix(fix)
	}
	return pass("caBundle vouches for the certificate at %s", address)
}

func (e *exam) checkDryRun(context.Context) Check {
	switch why := e.whyNoTrial(); {
	case why != "":
		return skip("%s", why)
	case e.isInjected():
		return pass("a new pod gets the role")
	case e.trialErr == nil:
		return fail("a new pod of %s is admitted with no %s", e.ServiceAccount, roleVariable).
			withFix("Check that the webhook runs, that the API server can reach it, and that its --annotation-prefix is %s. The API server logs \"failed calling webhook\" with the cause.", e.Injection.AnnotationPrefix)
	case slices.ContainsFunc(e.hooks, func(h hook) bool { return strings.Contains(e.trialErr.Error(), `"`+h.Name+`"`) }):
		return fail("%.1000v", e.trialErr).withFix("Check that the webhook runs, and that the API server can reach it.")
	}
	return skip("the dry run was refused: %.1000v", e.trialErr)
}
