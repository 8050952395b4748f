package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// Options have at most one of ServiceAccount, Pod and Token.
type Options struct {
	ServiceAccount, Pod kube.ObjectName
	// Container is the pod's. With none, it is the first that has anything of AWS's.
	Container string
	// Token is a file's content, and HasToken tells an empty file from none.
	Token    string
	HasToken bool
	// IssuerURL and RoleARN, if set, are what the chain should have.
	IssuerURL, RoleARN string
	IssuerCAs          []*x509.Certificate
	Injection          inject.Settings
	IsAudienceGiven    bool

	// Cluster is nil if there is none to ask.
	Cluster *client.Client
	// Servers asks the API servers of Cluster one by one.
	Servers *apiserver.Source
	AWS     *session.Session
	Tools   Tools
	// StoredObjects, if set, returns what S3 holds of an issuer: its documents, and irsad's ledger. Either URL may be "".
	StoredObjects func(issuerURL, jwksURL string) []s3store.Object
}

// Tools are the beginnings of printed commands, with the flags that lead to the same cluster and account.
type Tools struct {
	Kubectl, AWS string
	// Apply and Migrate are irsad's. They are empty unless its settings name the issuer.
	Apply, Migrate string
}

// An exam is what the checks have learnt so far.
type exam struct {
	Options

	clusterErr error
	// account is nil if it is absent or cannot be read, which accountErr tells apart.
	account    *corev1.ServiceAccount
	accountErr error
	pod        *corev1.Pod
	podErr     error
	// trial is a pod that was sent as a dry run.
	trial    *corev1.Pod
	trialErr error
	// workload is pod's container, or else trial's.
	workload *workload

	role, audience   string
	isAudienceAGuess bool
	survey           source.Survey
	tokens           []sample
	issuer           string

	discovery, jwks *answer
	jwksURL         string
	published       keys.Set
	providerARN     string
	provider        iam.State
	trustPolicy     string
	hooks           []hook
}

// A sample is a token, and where it came from.
type sample struct {
	token.Token
	origin, secret string
}

// learnSubject reads ahead, since the first links need the role and the audience, which later ones explain.
func (e *exam) learnSubject(ctx context.Context) {
	e.role, e.audience = e.RoleARN, e.Injection.Audience
	if e.Cluster == nil {
		return
	}
	if e.Pod.Name != "" {
		if e.pod, e.podErr = client.Read[corev1.Pod](ctx, e.Cluster, in(e.Pod, "pods"), e.Pod.Name); e.pod == nil {
			e.clusterErr = e.podErr
			return
		}
		e.ServiceAccount = kube.ObjectName{Namespace: e.Pod.Namespace, Name: cmp.Or(e.pod.Spec.ServiceAccountName, "default")}
	}
	name := cmp.Or(e.ServiceAccount, kube.ObjectName{Namespace: "default", Name: "default"})
	e.account, e.accountErr = client.Read[corev1.ServiceAccount](ctx, e.Cluster, in(name, "serviceaccounts"), name.Name)
	if e.clusterErr = e.accountErr; e.ServiceAccount.Name == "" || e.isUnreachable() {
		e.account = nil // that was only to see whether the cluster answers
		return
	}
	e.learnWorkload(ctx)
	if !e.workload.hidesRole() {
		e.role = cmp.Or(e.role, e.workload.role(), e.annotation("role-arn"))
	}
	e.learnAudience(ctx)
}

func (e *exam) learnAudience(ctx context.Context) {
	audience, isKnown := e.workload.audience()
	if !isKnown && e.trial != nil {
		audience, isKnown = e.examine(ctx, e.trial).audience()
	}
	if !isKnown {
		audience = cmp.Or(e.workload.onlyAudience(), e.annotation("audience"))
		isKnown = audience != ""
	}
	if e.isAudienceAGuess = !isKnown && !e.IsAudienceGiven; isKnown {
		e.audience = audience
	}
}

func (e *exam) learnWorkload(ctx context.Context) {
	if e.pod != nil {
		e.workload = e.examine(ctx, e.pod)
	}
	if e.workload.hasCredentials() {
		return
	}
	e.trial, e.trialErr = e.Cluster.DryRun(ctx, trialPod(e.ServiceAccount, e.pod))
	if e.pod == nil && e.trial != nil {
		e.workload = e.examine(ctx, e.trial)
	}
}

func in(name kube.ObjectName, resource string) client.Collection {
	return client.Collection{Resource: resource, Namespace: name.Namespace}
}

func (e *exam) annotation(name string) string {
	if e.account == nil {
		return ""
	}
	return strings.TrimSpace(e.account.Annotations[e.Injection.AnnotationPrefix+"/"+name])
}

// subject is the token's, or what it would be.
func (e *exam) subject() string {
	switch {
	case len(e.tokens) > 0:
		return e.tokens[0].Subject
	case e.ServiceAccount.Name != "":
		return policy.ServiceAccountPrefix + e.ServiceAccount.Namespace + ":" + e.ServiceAccount.Name
	}
	return ""
}
