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

// Cluster API names a Cluster's Secrets after the Cluster, with these suffixes.
const (
	keySuffix        = "-sa"
	kubeconfigSuffix = "-kubeconfig"
)

// Secrets returns the collection to watch for changes of keys and kubeconfigs. It has only metadata, so a watch carries no secrets.
func Secrets() client.Collection { return client.Collection{Resource: "secrets", MetadataOnly: true} }

// SecretsOf returns the names of the two Secrets of a Cluster that irsad reads.
func SecretsOf(cluster kube.ObjectName) (key, kubeconfig kube.ObjectName) {
	key = kube.ObjectName{Namespace: cluster.Namespace, Name: cluster.Name + keySuffix}
	kubeconfig = kube.ObjectName{Namespace: cluster.Namespace, Name: cluster.Name + kubeconfigSuffix}
	return key, kubeconfig
}

// ClusterOfSecret is the inverse of SecretsOf. It goes by the Secret's name alone, and returns false if that has neither suffix.
func ClusterOfSecret(secret kube.ObjectName) (cluster kube.ObjectName, ok bool) {
	name, ok := strings.CutSuffix(secret.Name, keySuffix)
	if !ok {
		name, ok = strings.CutSuffix(secret.Name, kubeconfigSuffix)
	}
	return kube.ObjectName{Namespace: secret.Namespace, Name: name}, ok
}

// secretData has the entries that irsad reads from any of Cluster API's Secrets.
// It has no field for tls.key on purpose, so that the private signing key is never decoded.
type secretData struct {
	PublicKey  []byte `json:"tls.crt"`
	Kubeconfig []byte `json:"value"`

	AccessKeyID, SecretAccessKey, SessionToken []byte
}

// readSecret returns nil and no error if the Secret does not exist.
func (m *Management) readSecret(ctx context.Context, name kube.ObjectName) (*secretData, error) {
	secret, err := client.Read[struct {
		Data secretData `json:"data"`
	}](ctx, m.Client, client.Collection{Resource: "secrets", Namespace: name.Namespace}, name.Name)
	if secret == nil {
		return nil, err
	}
	return &secret.Data, nil
}

// A SigningKey is the public half of a Cluster's service-account key, as its Secret had it when it was read.
type SigningKey struct {
	// Source names the Secret, as secret://NAMESPACE/NAME.
	Source string
	Keys   keys.Set
	// Err says why Keys is empty. It matches fs.ErrNotExist if the Secret does not exist.
	Err error
}

// A notExistError matches fs.ErrNotExist, so that callers treat a missing Secret like a missing key file.
type notExistError struct{ error }

func (notExistError) Is(target error) bool { return target == fs.ErrNotExist }

// SigningKey reads a Cluster's public key. It returns an error only if the management cluster fails.
// A Secret that is missing or malformed is reported in Err.
func (m *Management) SigningKey(ctx context.Context, cluster kube.ObjectName) (SigningKey, error) {
	secret, _ := SecretsOf(cluster)
	key := SigningKey{Source: "secret://" + secret.String()}
	data, err := m.readSecret(ctx, secret)
	if data == nil {
		key.Err = notExistError{fmt.Errorf("the Secret %s does not exist yet; Cluster API creates it just before the first node", secret)}
		return key, err
	}
	key.Keys, err = keys.Parse(data.PublicKey)
	if err != nil {
		key.Err = fmt.Errorf("tls.crt of the Secret %s %w", secret, err)
	}
	return key, nil
}

// WorkloadClient returns a client of the workload cluster, which lasts as long as ctx.
// It returns an error only if the management cluster fails.
// Without a usable kubeconfig it returns a client whose every call fails. The API server then counts
// as a source that did not answer, so none of its keys ages out.
func (m *Management) WorkloadClient(ctx context.Context, cluster kube.ObjectName, options client.Options) (*client.Client, error) {
	_, secret := SecretsOf(cluster)
	data, err := m.readSecret(ctx, secret)
	if err != nil {
		return nil, err
	}
	if data == nil {
		return client.Unavailable(fmt.Errorf("the Secret %s %w", secret, kube.ErrNotYet)), nil
	}
	workload, err := client.ConnectUntrusted(ctx, data.Kubeconfig, options)
	if err != nil {
		return client.Unavailable(fmt.Errorf("the kubeconfig in the Secret %s %w", secret, err)), nil
	}
	return workload, nil
}
