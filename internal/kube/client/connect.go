// Package client talks to the Kubernetes API server: for its keys, its
// identity and its tokens, and to keep the trust-policy ConfigMap.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs with an auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/internal/token"
)

// Options find the cluster. What is empty is found as kubectl finds it, then in-cluster.
type Options struct {
	Kubeconfig, Context  string
	Server               string
	CertificateAuthority string
	Token                string
	// Timeout bounds each call, a credential plugin's time included.
	Timeout time.Duration
	// MaxCalls is how many may be under way at once, if more than a pass needs.
	MaxCalls int
	// Otherwise ends an error with the way to do without a cluster, if there is one.
	Otherwise string
	// Patient allows a Kubeconfig that an installer has yet to write.
	Patient bool

	// load, if set, stands in for all the settings that find the cluster.
	load func() (*rest.Config, Place, error)
	// isUntrusted is whether a tenant has chosen the server.
	isUntrusted bool
}

// Connect reads the settings and makes no call.
func Connect(options Options) (*Client, error) {
	c := newClient(options)
	if options.awaitsKubeconfig() {
		return c, nil
	}
	_, err := c.connected()
	return c, err
}

var errUnwritten = plan.Transient(errors.New("is not written yet"))

func (o Options) awaitsKubeconfig() bool {
	file, err := os.Stat(o.Kubeconfig)
	return o.Patient && o.Kubeconfig != "" && (errors.Is(err, fs.ErrNotExist) || err == nil && file.Mode().IsRegular() && file.Size() == 0)
}

// A connection is one reading of the settings.
type connection struct {
	Place
	rest *rest.RESTClient
	// anonymous is the same way to the server, with no credentials.
	anonymous *rest.Config
	// ownToken is zero unless the credentials are a ServiceAccount's token.
	ownToken token.Token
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
	// ServiceAccount is set when irsad's credentials are a token of one.
	ServiceAccount kube.ObjectName

	// CertificateName is what the server's certificate is checked for.
	CertificateName string
}

// Place is empty until the settings could be read.
func (c *Client) Place() Place {
	if current := c.connection.Load(); current != nil {
		return current.Place
	}
	return Place{}
}

// OwnToken returns the ServiceAccount token with which irsad signs in, if it does.
func (c *Client) OwnToken() (token.Token, bool) {
	current := c.connection.Load()
	if current == nil {
		return token.Token{}, false
	}
	return current.ownToken, current.ownToken.Subject != ""
}

// connected refuses a connection that is not verified, since whoever answers on
// it chooses the keys that AWS trusts.
func (c *Client) connected() (*connection, error) {
	if current := c.connection.Load(); current != nil && !current.stale.Load() {
		return current, nil
	}
	if c.options.awaitsKubeconfig() {
		return nil, fmt.Errorf("the kubeconfig %s %w", c.options.Kubeconfig, errUnwritten)
	}
	config, place, err := load(c.options)
	if err != nil {
		return nil, err
	}
	if c.replicaURL != "" {
		config.Host, config.ServerName, place.Server = c.replicaURL, c.certificateName, c.replicaURL
	}
	if config.Insecure || !rest.IsConfigTransportTLS(*config) {
		return nil, fmt.Errorf("the connection to %s is not verified TLS, so anyone on the way could answer for the cluster and take every role; use an https server with its certificate-authority and no insecure-skip-tls-verify%s", config.Host, c.options.Otherwise)
	}

	anonymous := rest.AnonymousClientConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = codecs()
	config.UserAgent, config.WarningHandler, config.QPS = "irsad", rest.NoWarnings{}, -1
	config.Wrap(c.noteServerTime)
	config.Wrap(renewConnections)

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{
		Transport: guardAnswers(transport),
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("it answered with a redirect, which irsad does not follow")
		},
	})
	if err != nil {
		return nil, err
	}
	current := &connection{Place: place, rest: client, anonymous: anonymous}
	if place.ServiceAccount.Name != "" {
		current.ownToken, _ = token.Parse(config.BearerToken) // Its subject has been read from it.
	}
	c.connection.Store(current)
	return current, nil
}

// codecs know the core group alone: the full clientset would double the binary and its memory.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme).WithoutConversion()
})

func load(options Options) (*rest.Config, Place, error) {
	if options.load != nil {
		return options.load()
	}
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

	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(carefulRules{rules, options.Context}, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, Place{}, fmt.Errorf("found no cluster in %s, and this is no pod; pass --kubeconfig FILE%s",
			strings.Join(rules.GetLoadingPrecedence(), " or "), options.Otherwise)
	}
	if err != nil {
		return nil, Place{}, fmt.Errorf("kubeconfig: %w; check --kubeconfig and --context", err)
	}
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, Place{}, fmt.Errorf("kubeconfig: %w", err)
	}

	place := Place{Server: config.Host, Context: cmp.Or(options.Context, raw.CurrentContext), ServiceAccount: serviceAccountOf(config.BearerToken)}
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil {
		place.CertificateName = cmp.Or(config.ServerName, server.Hostname())
	}
	if place.Context == "" && options.Server == "" {
		place.PodNamespace = podNamespace()
	}
	return config, place, nil
}

func serviceAccountOf(bearer string) kube.ObjectName {
	own, _ := token.Parse(bearer) // any other kind has no subject
	subject, isAccount := strings.CutPrefix(own.Subject, "system:serviceaccount:")
	if name, err := kube.ParseObjectName(strings.Replace(subject, ":", "/", 1)); isAccount && err == nil {
		return name
	}
	return kube.ObjectName{}
}

func podNamespace() string {
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(namespace))
}
