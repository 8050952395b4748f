package capi

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/keys"
)

const (
	keySuffix        = "-sa"
	kubeconfigSuffix = "-kubeconfig"
)

// Secrets is what to watch for changes of keys and kubeconfigs. The API server sends no data with it.
func Secrets() client.Collection { return client.Collection{Resource: "secrets", MetadataOnly: true} }

// SecretsOf names the two Secrets of a Cluster that irsad reads.
func SecretsOf(c kube.ObjectName) (key, kubeconfig kube.ObjectName) {
	return kube.ObjectName{Namespace: c.Namespace, Name: c.Name + keySuffix}, kube.ObjectName{Namespace: c.Namespace, Name: c.Name + kubeconfigSuffix}
}

// OwnerOf returns the Cluster whose key or kubeconfig a Secret would hold.
func OwnerOf(secret kube.ObjectName) (name kube.ObjectName, ok bool) {
	name.Namespace = secret.Namespace
	if name.Name, ok = strings.CutSuffix(secret.Name, keySuffix); !ok {
		name.Name, ok = strings.CutSuffix(secret.Name, kubeconfigSuffix)
	}
	return name, ok
}

// secretData has no field for tls.key, which the decoder therefore skips.
type secretData struct {
	Public     []byte `json:"tls.crt"`
	Kubeconfig []byte `json:"value"`

	AccessKeyID, SecretAccessKey, SessionToken []byte
}

func (m *Management) readSecret(ctx context.Context, name kube.ObjectName) (*secretData, error) {
	secret, err := client.Read[struct {
		Data secretData `json:"data"`
	}](ctx, m.Client, client.Collection{Resource: "secrets", Namespace: name.Namespace}, name.Name)
	if secret == nil {
		return nil, err
	}
	return &secret.Data, nil
}

// A SigningKey is what a cluster's Secret held when it was read.
type SigningKey struct {
	Source string
	Keys   keys.Set
	// Fault is why Keys is empty.
	Fault error
}

type missing struct{ error }

func (missing) Is(target error) bool { return target == fs.ErrNotExist }

// SigningKey fails only if the management cluster does.
func (m *Management) SigningKey(ctx context.Context, of kube.ObjectName) (SigningKey, error) {
	of, _ = SecretsOf(of)
	key := SigningKey{Source: "secret://" + of.String()}
	data, err := m.readSecret(ctx, of)
	if data == nil {
		key.Fault = missing{fmt.Errorf("the Secret %s does not exist yet; Cluster API makes it just before the first node", of)}
		return key, err
	}
	if key.Keys, err = keys.Parse(data.Public); err != nil {
		key.Fault = fmt.Errorf("tls.crt of the Secret %s %w", of, err)
	}
	return key, nil
}

// Workload returns a client that lasts as long as ctx, and fails only if the management cluster does.
// Without a usable kubeconfig each of its calls fails, so that no key counts as missing.
func (m *Management) Workload(ctx context.Context, of kube.ObjectName, options client.Options) (*client.Client, error) {
	_, of = SecretsOf(of)
	data, err := m.readSecret(ctx, of)
	switch {
	case err != nil:
		return nil, err
	case data == nil:
		return client.Unavailable(fmt.Errorf("the Secret %s %w", of, kube.ErrNotYet)), nil
	}
	cluster, err := client.ConnectUntrusted(ctx, data.Kubeconfig, options)
	if err != nil {
		return client.Unavailable(fmt.Errorf("the kubeconfig in the Secret %s %w", of, err)), nil
	}
	return cluster, nil
}
