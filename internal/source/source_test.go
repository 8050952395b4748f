package source_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/sourcetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

func fileWith(name string, content ...keys.Key) source.File {
	return source.File{Name: name, Read: func() (keys.Set, error) { return testkeys.Set(content...), nil }}
}

func failingFile(err error) source.File {
	return source.File{Name: "broken.pub", Read: func() (keys.Set, error) { return keys.Set{}, err }}
}

// surveyed is a cluster that gives a fixed survey.
type surveyed struct {
	source.Cluster
	survey source.Survey
}

func (s surveyed) Survey(context.Context) source.Survey { return s.survey }

func listing(url string, listed ...keys.Key) source.Answer {
	return source.Answer{URL: url, Keys: testkeys.Set(listed...)}
}

func TestLook(t *testing.T) {
	a, b := testkeys.New(), testkeys.New()
	up := listing("up", a)
	down := source.Answer{URL: "down", Err: sourcetest.ErrDown}
	denied := source.Answer{URL: "denied", Err: fs.ErrPermission}
	cluster := func(front source.Answer, replicas ...source.Answer) surveyed {
		return surveyed{survey: source.Survey{ViaKubeconfig: []source.Answer{front}, Replicas: replicas}}
	}
	namedReplicaDown := cluster(up, up, down)
	namedReplicaDown.survey.AreReplicasNamed = true

	// An outcome says whether a key may age out, and whether the step "keys" fails.
	const complete, incomplete, transient, permanent = "complete", "incomplete", "transient error", "permanent error"
	for name, test := range map[string]struct {
		cluster source.Cluster
		files   []source.File
		seen    []keys.Key
		outcome string
		warning plan.WarningID
	}{
		"replicas agree":                   {cluster(up, up, up), nil, []keys.Key{a}, complete, ""},
		"replicas disagree":                {cluster(up, up, listing("other", b)), nil, []keys.Key{a, b}, complete, plan.ServersDisagree},
		"an announced replica is down":     {cluster(up, up, down), nil, []keys.Key{a}, incomplete, plan.ServerSilent},
		"a named replica is down":          {namedReplicaDown, nil, []keys.Key{a}, transient, ""},
		"the API server denies access":     {cluster(denied), nil, nil, permanent, ""},
		"no JWKS endpoint and no file":     {cluster(listing("old")), nil, nil, permanent, ""},
		"only files":                       {nil, []source.File{fileWith("a", a), fileWith("b", b)}, []keys.Key{a, b}, complete, ""},
		"a file has a further key":         {cluster(up), []source.File{fileWith("b", b)}, []keys.Key{a, b}, complete, plan.UnlistedKey},
		"a file, and the cluster is down":  {cluster(down), []source.File{fileWith("b", b)}, []keys.Key{b}, transient, ""},
		"a file is yet to be written":      {cluster(up), []source.File{failingFile(fs.ErrNotExist)}, []keys.Key{a}, transient, ""},
		"a bad file, and the cluster down": {cluster(down), []source.File{failingFile(fs.ErrPermission)}, nil, permanent, ""},
	} {
		t.Run(name, func(t *testing.T) {
			view := source.Sources{Cluster: test.cluster, Files: test.files}.Look(t.Context())

			var outcome string
			switch {
			case view.Complete:
				outcome = complete
			case view.Err() == nil:
				outcome = incomplete
			case plan.IsTransient(view.Err()):
				outcome = transient
			default:
				outcome = permanent
			}
			if outcome != test.outcome || !view.Seen.Equal(testkeys.Set(test.seen...)) {
				t.Errorf("got %s with the keys %s, want %s with %s", outcome, view.Seen, test.outcome, testkeys.Set(test.seen...))
			}

			recorder := plan.NewDryRun()
			view.Warn(recorder)
			report := recorder.Report()
			if len(report.WarningsOf(test.warning)) != len(report.Warnings) || report.Warns(test.warning) != (test.warning != "") {
				t.Errorf("the warnings are %v, want only %q", report.Warnings, test.warning)
			}
		})
	}
}

func TestTwoKeysWithOneIDAreBothRefused(t *testing.T) {
	genuine, other := testkeys.New(), testkeys.New()
	relabelled := bytes.ReplaceAll(issuer.JWKS(testkeys.Set(other)), []byte(other.ID()), []byte(genuine.ID()))
	clashing := fileWith("clashing", testkeys.Must(keys.ParseJWKS(relabelled)).Keys()...)
	for name, sources := range map[string]source.Sources{
		"two files":                 {Files: []source.File{fileWith("genuine", genuine), clashing}},
		"a file and the API server": {Cluster: &sourcetest.Cluster{Keys: []keys.Key{genuine}}, Files: []source.File{clashing}},
	} {
		view := sources.Look(t.Context())
		if view.Seen.Len() > 0 || view.Err() == nil || plan.IsTransient(view.Err()) {
			t.Errorf("%s: got the keys %s and the error %v, want no key and a permanent error", name, view.Seen, view.Err())
		}
	}
}

// slowCluster answers after a minute.
type slowCluster struct{ *sourcetest.Cluster }

func (c slowCluster) Survey(ctx context.Context) source.Survey {
	select {
	case <-time.After(time.Minute):
		return c.Cluster.Survey(ctx)
	case <-ctx.Done():
		return source.Survey{ViaKubeconfig: []source.Answer{{Err: context.Cause(ctx)}}}
	}
}

func TestOnlyANewKeyInAFileCutsTheWaitForTheClusterShort(t *testing.T) {
	for _, isNew := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			cluster := slowCluster{sourcetest.NewCluster("https://oidc.test")}
			sources := source.Sources{Cluster: cluster, Files: []source.File{fileWith("sa.pub", cluster.Keys...)}}

			view := sources.LookUntilNewKey(t.Context(), func(keys.Set) bool { return isNew })
			if view.ClusterAnswered == isNew || view.Seen.Len() != 1 {
				t.Errorf("with isNew %v: ClusterAnswered is %v, and the keys are %s", isNew, view.ClusterAnswered, view.Seen)
			}
		})
	}
}

// userKubeconfig is a cluster that irsad reaches as a user, and not as a ServiceAccount.
type userKubeconfig struct{ *sourcetest.Cluster }

func (userKubeconfig) Connection() source.Connection { return source.Connection{} }

func TestFreshTokensUseTheDefaultAccountOnlyForTheInertAudience(t *testing.T) {
	cluster := sourcetest.NewCluster("https://oidc.test")
	chosen := kube.ObjectName{Namespace: "shop", Name: "canary"}
	for name, test := range map[string]struct {
		sources  source.Sources
		audience string
		// account is "" if the request must be refused.
		account string
	}{
		"irsad's own account": {source.Sources{Cluster: cluster}, "sts", "kube-system:irsad"},
		"a chosen account":    {source.Sources{Cluster: cluster, TokenAccount: chosen}, "sts", "shop:canary"},
		"no account, inert":   {source.Sources{Cluster: userKubeconfig{cluster}}, source.InertAudience, "default:default"},
		"no account, for STS": {source.Sources{Cluster: userKubeconfig{cluster}}, "sts", ""},
		"no cluster":          {source.Sources{}, source.InertAudience, ""},
	} {
		tokens, err := test.sources.FreshTokens(t.Context(), test.sources.Look(t.Context()), test.audience)
		var account string
		if len(tokens) == 1 {
			account = strings.TrimPrefix(tokens[0].Subject, "system:serviceaccount:")
		}
		if account != test.account || errors.Is(err, kube.ErrNoToken) != (test.account == "") {
			t.Errorf("%s: got a token of %q and the error %v, want %q", name, account, err, test.account)
		}
	}
}
