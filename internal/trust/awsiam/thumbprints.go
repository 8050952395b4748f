package awsiam

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/issuer"
)

// withThumbprints adds the user's thumbprints, or else those of the certificates that the read-back has verified.
func (g *registration) withThumbprints(want iam.Want) (iam.Want, error) {
	chains, recordedCA := g.ReadBack.Chains, g.Records.Ledger.CA
	switch {
	case g.registrar.NoThumbprints:
		return want, nil
	case len(g.registrar.Thumbprints) > 0:
		want.Thumbprints = g.registrar.Thumbprints
		g.checkGivenThumbprints()
		return want, nil
	case len(chains) == 0 && g.Host.CA != nil:
		want.Thumbprints = []string{cmp.Or(recordedCA.Thumbprint, issuer.Thumbprint(g.Host.CA))}
		return want, nil
	}

	want.ThumbprintsOptional = len(chains) > 0 && !slices.ContainsFunc(chains, issuer.Chain.NeedsThumbprint)
	for _, chain := range chains {
		switch {
		case slices.Contains(recordedCA.Retired, chain.Thumbprint): // The server that answered has yet to get the new CA.
			want.Thumbprints = append(want.Thumbprints, recordedCA.Thumbprint)
		case chain.Thumbprint != "":
			want.Thumbprints = append(want.Thumbprints, chain.Thumbprint)
		case chain.NeedsThumbprint():
			return want, fmt.Errorf("the last certificate that %s sends is no part of its verified chain, and IAM would trust whatever "+
				"that one signs; send the leaf, then its issuers in order, and nothing else", chain.Host)
		case chain.Anchor == issuer.SystemStore:
			g.recorder.Warnf(plan.ThumbprintInDoubt, "only this machine's system store trusts the certificate of %s, so it may be a proxy's; "+
				"irsad sends no thumbprint, and IAM fetches its own. If the CA is yours, name it with --issuer-ca", chain.Host)
		}
	}
	return want, nil
}

func (g *registration) checkGivenThumbprints() {
	given := g.registrar.Thumbprints
	for _, chain := range g.ReadBack.Chains {
		if chain.NeedsThumbprint() && !slices.Contains(given, chain.Thumbprint) {
			g.recorder.Warnf(plan.ThumbprintInDoubt, "--thumbprint lacks that of the last certificate that %s sends (%s), "+
				"so STS may refuse the host; add it", chain.Host, chain.Thumbprint)
		}
	}
	if !slices.Contains(given, g.Thumbprint) {
		g.Thumbprint = given[0]
	}
}

// thumbprintsInUse is empty unless the read-back has succeeded, as a failure says nothing about the host's CA.
func (g *registration) thumbprintsInUse(want iam.Want) []string {
	if g.ReadBack.Status != plan.OK {
		return nil
	}
	return want.Thumbprints
}

// ageThumbprints marks those that irsad has added and that the host no longer needs. They are removed after the retention.
func (g *registration) ageThumbprints(ctx context.Context, want iam.Want, current iam.State) {
	if !g.hostsDocuments() {
		return
	}
	age := func(l ledger.Ledger, now time.Time) ledger.Ledger {
		l, due := l.ObserveThumbprints(g.provider.ARN, g.thumbprintsInUse(want), g.Retention, now)
		return l.WithThumbprints(g.provider.ARN, nil, current.Lacks(due))
	}
	_ = g.Records.Record(ctx, []string{"~ which of irsad's thumbprints are in use"}, age) // The report has the failure.
}

// recordThumbprints comes after IAM's answer: if the record is lost, irsad only leaves one of its own thumbprints alone.
// Nothing is recorded for documents that someone else hosts, as several machines may register those, each seeing another chain.
func (g *registration) recordThumbprints(l ledger.Ledger, diff iam.Diff) ledger.Ledger {
	if !g.hostsDocuments() {
		return l
	}
	return l.WithThumbprints(g.provider.ARN, diff.AddThumbprints, diff.RemoveThumbprints)
}
