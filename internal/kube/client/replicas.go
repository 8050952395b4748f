package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// MaxReplicas is far above any real control plane.
const MaxReplicas = 32

const (
	endpointSlicePath = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
	// serviceName is in every API server's certificate, and in no node's.
	serviceName = "kubernetes.default.svc"
)

// ParseReplica reads an API server's address, with or without its scheme.
func ParseReplica(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(text, ",?# ") {
		return "", errors.New("must be one https URL, such as https://10.0.0.1:6443; repeat the setting for several")
	}
	return strings.TrimSuffix(text, "/"), nil
}

type endpointSlice struct {
	Ports []struct {
		Port uint16
	}
	Endpoints []struct {
		Addresses  []netip.Addr
		Conditions struct{ Ready *bool }
	}
}

// findReplicas returns the addresses that the API servers have announced.
func (c *Client) findReplicas(ctx context.Context) ([]string, error) {
	if server, err := url.Parse(c.Place().Server); err == nil && strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("the kubeconfig leads through a proxy, whose credentials are not for them")
	}
	body, err := c.getRaw(ctx, endpointSlicePath)
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.New("there is no EndpointSlice default/kubernetes")
	case apierrors.IsForbidden(err):
		return nil, errors.New("irsad's user may not get the EndpointSlice default/kubernetes")
	case err != nil:
		return nil, c.explain(err, "get", "endpointslices")
	}
	var slice endpointSlice
	if json.Unmarshal(body, &slice) != nil || len(slice.Ports) == 0 {
		slice = endpointSlice{}
	}
	var urls []string
	for _, endpoint := range slice.Endpoints {
		if ready := endpoint.Conditions.Ready; len(endpoint.Addresses) > 0 && (ready == nil || *ready) {
			urls = append(urls, "https://"+netip.AddrPortFrom(endpoint.Addresses[0], slice.Ports[0].Port).String())
		}
	}
	if slices.Sort(urls); len(urls) == 0 || len(urls) > MaxReplicas {
		return nil, fmt.Errorf("the EndpointSlice default/kubernetes has %d usable addresses, and irsad takes 1 to %d", len(urls), MaxReplicas)
	}
	return slices.Compact(urls), nil
}

// replicaClients keeps each replica's connection from one survey to the next.
type replicaClients struct {
	sync.Mutex
	byURL map[string]*Client
}

func (c *Client) askReplicas(ctx context.Context, urls []string, identify bool) []Answer {
	c.replicas.Lock()
	known := maps.Clone(c.replicas.byURL)
	c.replicas.Unlock()

	answers := make([]Answer, len(urls))
	var group sync.WaitGroup
	for i, address := range urls {
		group.Go(func() { answers[i] = c.askReplica(ctx, address, known[address], identify) })
	}
	group.Wait()

	kept := map[string]*Client{}
	for _, a := range answers {
		if !isUnverified(a.Err) {
			kept[a.URL] = a.client
		}
	}
	c.replicas.Lock()
	defer c.replicas.Unlock()
	c.replicas.byURL = kept
	return answers
}

// askReplica sends credentials only once the handshake has verified, under the cluster's CA.
func (c *Client) askReplica(ctx context.Context, address string, known *Client, identify bool) (a Answer) {
	if known != nil {
		a = known.ask(ctx, identify)
	}
	for _, name := range c.certificateNames() {
		if a.client == nil || isUnverified(a.Err) {
			a = c.replica(address, name).ask(ctx, identify)
		}
	}
	a.URL = address
	return a
}

// certificateNames are those under which a replica is believed; "" stands for
// its own host. An announced address is not among them, nor is loopback: many
// clusters' CA vouches for those in every kubelet's certificate too.
func (c *Client) certificateNames() []string {
	names := []string{serviceName}
	if front := c.Place().certificateName; front != "" && front != serviceName && !isLoopback(front) {
		names = append(names, front)
	}
	if len(c.options.Replicas) > 0 {
		names = append(names, "")
	}
	return names
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

func isUnverified(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }

func (c *Client) replica(address, certificateName string) *Client {
	options := c.options
	if len(options.Replicas) == 0 {
		options.Timeout = cmp.Or(options.ProbeTimeout, options.Timeout)
	}
	replica := newClient(options)
	replica.replicaURL, replica.certificateName = address, certificateName
	return replica
}
