// Package client is irsad's REST client for the Kubernetes API server. It replaces client-go's clientset and informers,
// which would double the size of the binary and hold whole objects in memory.
//
// Start with [Connect], or with [ConnectUntrusted] for a kubeconfig that a tenant has written. [Client.Get], [Client.Save], [Read]
// and [List] work on any object, and a [Mirror] follows a collection. Errors name their fix, and are marked for package plan.
package client

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs with an auth-provider
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/token"
)

// Options say how to find the cluster. Empty fields are resolved as kubectl does, and then from the pod's ServiceAccount.
type Options struct {
	Kubeconfig, Context  string
	Server               string
	CertificateAuthority string
	Token                string
	// Timeout bounds each call, a credential plugin's time included.
	Timeout time.Duration
	// MaxCalls is the limit on concurrent calls. The default is enough for one pass.
	MaxCalls int
	// NoClusterHint is appended to errors about a missing or insecure cluster. It says how the command can work without one.
	NoClusterHint string
	// WaitForKubeconfig allows Kubeconfig to be missing or empty, as it is until the node's installer writes it.
	// Until then, each call fails with a transient error.
	WaitForKubeconfig bool

	// load, if set, replaces all the settings that find the cluster.
	load func() (*rest.Config, Place, error)
	// isUntrusted is whether a tenant has chosen the server.
	isUntrusted bool
}

// Connect reads the kubeconfig, and makes no call to the API server.
func Connect(options Options) (*Client, error) {
	c := newClient(options)
	if options.isKubeconfigPending() {
		return c, nil
	}
	_, err := c.connected()
	return c, err
}

var errUnwritten = plan.Transient(errors.New("is not written yet"))

func (o Options) isKubeconfigPending() bool {
	if !o.WaitForKubeconfig || o.Kubeconfig == "" {
		return false
	}
	file, err := os.Stat(o.Kubeconfig)
	return errors.Is(err, fs.ErrNotExist) || err == nil && file.Mode().IsRegular() && file.Size() == 0
}

// A connection is the result of reading the kubeconfig once.
type connection struct {
	Place
	rest *rest.RESTClient
	// anonymous reaches the same server without credentials.
	anonymous *rest.Config
	// ownToken is zero unless the credentials are a ServiceAccount's token.
	ownToken token.Token
	// stale makes the next call read the kubeconfig again, because its credentials may have been renewed.
	stale atomic.Bool
}

// A Place says which cluster the settings lead to.
type Place struct {
	Server string
	// Context is the kubeconfig's context, if a kubeconfig is used.
	Context string
	// PodNamespace is set when irsad runs in the cluster, as its ServiceAccount.
	PodNamespace string
	// ServiceAccount is set if irsad's credentials are a ServiceAccount's token.
	ServiceAccount kube.ObjectName

	// CertificateName is the host name that the server's certificate must be valid for.
	CertificateName string
}

// Place returns the cluster that the client talks to. It is empty until the kubeconfig has been read.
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

// connected returns the current connection, and reads the kubeconfig if there is none or it is stale.
// It refuses anything but verified TLS, because whoever answers chooses the keys that AWS trusts.
func (c *Client) connected() (*connection, error) {
	if current := c.connection.Load(); current != nil && !current.stale.Load() {
		return current, nil
	}
	if c.options.isKubeconfigPending() {
		return nil, fmt.Errorf("the kubeconfig %s %w", c.options.Kubeconfig, errUnwritten)
	}
	config, place, err := loadKubeconfig(c.options)
	if err != nil {
		return nil, err
	}
	if c.replicaURL != "" {
		config.Host = c.replicaURL
		config.ServerName = c.certificateName
		place.Server = c.replicaURL
	}
	if config.Insecure || !rest.IsConfigTransportTLS(*config) {
		return nil, fmt.Errorf("the connection to %s is not verified TLS, so anyone on the network path could impersonate the cluster "+
			"and assume every role; use an https server with its certificate-authority and no insecure-skip-tls-verify%s",
			config.Host, c.options.NoClusterHint)
	}

	current := &connection{Place: place, anonymous: rest.AnonymousClientConfig(config)}
	current.rest, err = c.newRESTClient(config)
	if err != nil {
		return nil, err
	}
	if place.ServiceAccount.Name != "" {
		current.ownToken, _ = token.Parse(config.BearerToken) // The ServiceAccount's name came from this token, so it parses.
	}
	c.connection.Store(current)
	return current, nil
}

func (c *Client) newRESTClient(config *rest.Config) (*rest.RESTClient, error) {
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = codecs()
	config.UserAgent = "irsad"
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = -1 // This turns off client-go's rate limiter. Options.MaxCalls limits the load.
	config.Wrap(c.recordServerTime)
	config.Wrap(closeConnectionIfAsked)

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return rest.RESTClientForConfigAndClient(config, &http.Client{
		Transport: limitResponses(transport),
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("it answered with a redirect, which irsad does not follow")
		},
	})
}

// codecs knows only the core API group, because the full clientset would double the binary and its memory.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme).WithoutConversion()
})
