package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

const (
	endpointSlicePath = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
	// serviceName is in every API server's certificate, and in no node's.
	serviceName = "kubernetes.default.svc"
)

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
func (s *Source) findReplicas(ctx context.Context) ([]string, error) {
	server, err := url.Parse(s.Client.Place().Server)
	if err == nil && strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("the kubeconfig leads through a proxy, whose credentials must not be sent to the replicas")
	}
	body, err := s.Client.GetPath(ctx, endpointSlicePath, "endpointslices")
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.New("there is no EndpointSlice default/kubernetes")
	case apierrors.IsForbidden(err):
		return nil, errors.New("irsad's user may not get the EndpointSlice default/kubernetes")
	case err != nil:
		return nil, err
	}
	urls := readyURLs(body)
	if len(urls) == 0 || len(urls) > kube.MaxReplicas {
		return nil, fmt.Errorf("the EndpointSlice default/kubernetes has %d usable addresses, and irsad takes 1 to %d",
			len(urls), kube.MaxReplicas)
	}
	slices.Sort(urls)
	return slices.Compact(urls), nil
}

func readyURLs(body []byte) (urls []string) {
	var slice endpointSlice
	if json.Unmarshal(body, &slice) != nil || len(slice.Ports) == 0 {
		return nil
	}
	for _, endpoint := range slice.Endpoints {
		isReady := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
		if isReady && len(endpoint.Addresses) > 0 {
			urls = append(urls, "https://"+netip.AddrPortFrom(endpoint.Addresses[0], slice.Ports[0].Port).String())
		}
	}
	return urls
}

func (s *Source) askReplicas(ctx context.Context, urls []string, withUID bool) []answer {
	s.mu.Lock()
	known := s.replicaClients
	s.mu.Unlock()

	answers := make([]answer, len(urls))
	var group sync.WaitGroup
	for i, address := range urls {
		group.Go(func() { answers[i] = s.askReplica(ctx, address, known[address], withUID) })
	}
	group.Wait()

	verified := map[string]*client.Client{}
	for _, reply := range answers {
		if !client.IsCertificateError(reply.Err) {
			verified[reply.URL] = ClientOf(reply.Answer)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replicaClients = verified
	return answers
}

// askReplica tries each name that the replica's certificate may have.
// Credentials are sent only once a handshake has verified under the cluster's CA.
func (s *Source) askReplica(ctx context.Context, address string, known *client.Client, withUID bool) (reply answer) {
	var timeout time.Duration
	if len(s.Replicas) == 0 {
		timeout = s.ProbeTimeout
	}
	var candidates []*client.Client
	if known != nil {
		candidates = append(candidates, known)
	}
	for _, name := range s.certificateNames() {
		candidates = append(candidates, s.Client.ForReplica(address, name, timeout))
	}
	for _, candidate := range candidates {
		reply = ask(ctx, candidate, withUID)
		reply.URL = address
		reply.IsReplica = true
		reply.Server = server{client: candidate, isReplica: true}
		if !client.IsCertificateError(reply.Err) {
			break
		}
	}
	return reply
}

// certificateNames are the names against which a replica's certificate is verified, where "" stands for the host in its URL.
// An announced address is not among them, and neither is loopback: many clusters' CA puts those in every kubelet's certificate too.
func (s *Source) certificateNames() []string {
	names := []string{serviceName}
	if front := s.Client.Place().CertificateName; front != "" && front != serviceName && !isLoopback(front) {
		names = append(names, front)
	}
	if len(s.Replicas) > 0 {
		names = append(names, "")
	}
	return names
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
