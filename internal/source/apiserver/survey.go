// Package apiserver is the source of keys that asks a cluster's API servers for their JWKS.
//
// During a key rotation the replicas behind a load balancer hold different keys, so [Source.Survey] asks each one
// directly where it can, and otherwise samples the load balancer several times.
package apiserver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/source"
)

// samples is how often the kubeconfig's address is asked if the replicas behind it cannot all be asked directly.
const samples = 5

// A Source implements source.Cluster. It is safe for concurrent use.
type Source struct {
	// Client leads to the kubeconfig's address.
	Client *client.Client
	// Replicas are the URLs of all API servers. If there are none, the cluster is asked for them.
	Replicas []string
	// ProbeTimeout limits the wait for a replica that the cluster announces, as a firewall may hide it.
	ProbeTimeout time.Duration

	mu sync.Mutex
	// replicaClients keeps each replica's connection from one survey to the next, by its URL.
	replicaClients map[string]*client.Client
}

// Connection implements source.Cluster.
func (s *Source) Connection() source.Connection {
	place := s.Client.Place()
	own, _ := s.Client.OwnToken() // It is zero if there is none.
	return source.Connection{Server: place.Server, Context: place.Context, ServiceAccount: place.ServiceAccount, Token: own}
}

// SigningIssuer implements source.Cluster.
func (s *Source) SigningIssuer(ctx context.Context) string { return s.Client.SigningIssuer(ctx) }

// Survey implements source.Cluster.
func (s *Source) Survey(ctx context.Context) source.Survey { return s.survey(ctx, true) }

// SurveyKeysOnly is Survey without the check that all servers belong to one cluster. It is good only for noticing a change.
func (s *Source) SurveyKeysOnly(ctx context.Context) source.Survey { return s.survey(ctx, false) }

func (s *Source) survey(ctx context.Context, withUID bool) source.Survey {
	survey := source.Survey{AreReplicasNamed: len(s.Replicas) > 0}
	var replicas []answer
	var group sync.WaitGroup
	if survey.AreReplicasNamed {
		group.Go(func() { replicas = s.askReplicas(ctx, s.Replicas, withUID) })
	}
	front := ask(ctx, s.Client, withUID)
	group.Wait()

	if !survey.AreReplicasNamed && front.Err == nil {
		urls, err := s.findReplicas(ctx)
		if err != nil {
			survey.NoReplicasReason = err.Error()
			survey.AreReplicasSilent = plan.IsTransient(err)
		}
		replicas = s.askReplicas(ctx, urls, withUID)
	}
	survey.ViaKubeconfig = []source.Answer{front.Answer}
	survey.Replicas, survey.UID = excludeOtherClusters(front, replicas)

	answered := len(source.Successful(survey.Replicas))
	if !survey.AreReplicasNamed && len(survey.Replicas) > 0 && answered == 0 {
		survey.NoReplicasReason = survey.Replicas[0].Err.Error()
		survey.AreReplicasSilent = true
		survey.Replicas = nil
	}
	if front.Err == nil && (answered == 0 || answered < len(survey.Replicas)) {
		survey.ViaKubeconfig = append(survey.ViaKubeconfig, s.sampleFront(ctx)...)
	}
	return survey
}

// An answer is a source.Answer together with the UID of kube-system that the same server gave.
type answer struct {
	source.Answer
	uid string
}

func ask(ctx context.Context, cluster *client.Client, withUID bool) (reply answer) {
	reply.Keys, reply.Err = cluster.SigningKeys(ctx)
	if reply.Err == nil && withUID {
		reply.uid, reply.Err = cluster.SystemUID(ctx)
	}
	reply.URL = cluster.Place().Server
	reply.Server = server{client: cluster}
	return reply
}

// sampleFront stops at a failure, as each one may take the whole timeout.
func (s *Source) sampleFront(ctx context.Context) (answers []source.Answer) {
	for range samples - 1 {
		sample := ask(client.WithConnectionClose(ctx), s.Client, false)
		answers = append(answers, sample.Answer)
		if sample.Err != nil {
			break
		}
	}
	return answers
}

// excludeOtherClusters fails the replicas of a cluster that only shares this one's CA and credentials. It returns the cluster's UID.
func excludeOtherClusters(front answer, replicas []answer) (checked []source.Answer, uid string) {
	var uids []string
	for _, reply := range append([]answer{front}, replicas...) {
		if reply.Err == nil && !slices.Contains(uids, reply.uid) {
			uids = append(uids, reply.uid)
		}
	}
	// If they differ while the kubeconfig's server is down, nothing says which of them is right.
	isKnown := len(uids) == 1 || front.Err == nil
	if isKnown {
		uid = uids[0]
	}
	for _, replica := range replicas {
		if replica.Err == nil && (!isKnown || replica.uid != uid) {
			replica.Err = fmt.Errorf("the API servers are not all of one cluster: %s has the kube-system UID %q; "+
				"check --api-server and --context", replica.URL, replica.uid)
		}
		checked = append(checked, replica.Answer)
	}
	return checked, uid
}

// A server implements source.Server.
type server struct {
	client    *client.Client
	isReplica bool
}

func (s server) RequestToken(ctx context.Context, account kube.ObjectName, audience string) (string, error) {
	if !s.isReplica {
		ctx = client.WithConnectionClose(ctx) // The load balancer may then choose another server for the next token.
	}
	return s.client.RequestToken(ctx, account, audience)
}

// ClientOf returns the client for the server that gave an answer of a Source's survey.
func ClientOf(answer source.Answer) *client.Client {
	answered, _ := answer.Server.(server)
	return answered.client
}
