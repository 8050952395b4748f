// Package cluster talks to the Kubernetes API server: for its keys and its
// identity, and to keep the trust-policy ConfigMap.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs with an auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/irsad/irsad/internal/pki"
)

// Options find the cluster. What is empty is found as kubectl finds it, then in-cluster.
type Options struct {
	Kubeconfig, Context  string
	Server               string
	CertificateAuthority string
	Token                string
	// Timeout bounds each call, a credential plugin's time included.
	Timeout time.Duration
	// Patient allows a Kubeconfig that an installer has yet to write.
	Patient bool
}

// Connect reads the settings and makes no call.
func Connect(options Options) (*Client, error) {
	c := &Client{options: options, slots: make(chan struct{}, maxCalls)}
	file, err := os.Stat(options.Kubeconfig)
	if unwritten := errors.Is(err, fs.ErrNotExist) || err == nil && file.Mode().IsRegular() && file.Size() == 0; unwritten && options.Patient && options.Kubeconfig != "" {
		return c, nil
	}
	_, err = c.connected()
	return c, err
}

// A connection is one reading of the settings.
type connection struct {
	Place
	rest *rest.RESTClient
	// stale has the next call read the settings again. They may have been renewed.
	stale atomic.Bool
}

// A Place says which cluster the settings lead to.
type Place struct {
	Server string
	// Context is the kubeconfig's, if one is used.
	Context string
	// PodNamespace is set when irsad runs in the cluster, as its ServiceAccount.
	PodNamespace string
}

// Place is empty until the settings could be read.
func (c *Client) Place() Place {
	if current := c.connection.Load(); current != nil {
		return current.Place
	}
	return Place{}
}

// connected refuses a connection that is not verified, since whoever answers on
// it chooses the keys that AWS trusts.
func (c *Client) connected() (*connection, error) {
	if current := c.connection.Load(); current != nil && !current.stale.Load() {
		return current, nil
	}
	config, place, err := load(c.options)
	if err != nil {
		return nil, err
	}
	if config.Insecure || !rest.IsConfigTransportTLS(*config) {
		return nil, fmt.Errorf("the connection to %s is not verified TLS, so anyone on the way could slip in a key and take every role; use an https server with its certificate-authority and no insecure-skip-tls-verify, or pass --key FILE --no-cluster", config.Host)
	}

	// The core group alone: the full clientset would double the binary and its memory.
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.WarningHandler, config.QPS = "irsad", rest.NoWarnings{}, -1
	config.Wrap(c.noteServerTime)

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{
		Transport: transport,
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("it answered with a redirect, which irsad does not follow")
		},
	})
	if err != nil {
		return nil, err
	}
	current := &connection{Place: place, rest: client}
	c.connection.Store(current)
	return current, nil
}

func load(options Options) (*rest.Config, Place, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = options.Kubeconfig, nil, false
	if options.Server != "" && options.Token != "" && options.Kubeconfig == "" && options.Context == "" {
		rules.Precedence = nil // a stray kubeconfig's credentials must not go to this server
	}
	overrides := &clientcmd.ConfigOverrides{
		CurrentContext: options.Context,
		ClusterInfo:    clientcmdapi.Cluster{Server: options.Server},
		AuthInfo:       clientcmdapi.AuthInfo{Token: options.Token},
	}
	if options.CertificateAuthority != "" {
		authorities, err := pki.ReadCertificates(options.CertificateAuthority)
		if err != nil {
			return nil, Place{}, fmt.Errorf("--certificate-authority %w", err)
		}
		overrides.ClusterInfo.CertificateAuthorityData = pki.EncodeCertificates(authorities)
	}

	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, Place{}, fmt.Errorf("found no cluster in %s, and this is no pod; pass --kubeconfig FILE, or work without one: --key FILE --no-cluster",
			strings.Join(rules.GetLoadingPrecedence(), " or "))
	}
	if err != nil {
		return nil, Place{}, fmt.Errorf("kubeconfig: %w; check --kubeconfig and --context", err)
	}
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, Place{}, fmt.Errorf("kubeconfig: %w", err)
	}

	place := Place{Server: config.Host, Context: cmp.Or(options.Context, raw.CurrentContext)}
	if place.Context == "" && options.Server == "" {
		place.PodNamespace = podNamespace()
	}
	return config, place, nil
}

func podNamespace() string {
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(namespace))
}
