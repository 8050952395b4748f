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
func (reg *registration) withThumbprints(want iam.Want) (iam.Want, error) {
	chains := reg.ReadBack.Chains
	recordedCA := reg.Records.Ledger.CA
	switch {
	case reg.registrar.NoThumbprints:
		return want, nil
	case len(reg.registrar.Thumbprints) > 0:
		want.Thumbprints = reg.registrar.Thumbprints
		reg.checkGivenThumbprints()
		return want, nil
	case len(chains) == 0 && reg.Host.CA != nil:
		want.Thumbprints = []string{cmp.Or(recordedCA.Thumbprint, issuer.Thumbprint(reg.Host.CA))}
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
			reg.recorder.Warnf(plan.ThumbprintInDoubt, "only this machine's system store trusts the certificate of %s, so it may be a proxy's; "+
				"irsad sends no thumbprint, and IAM fetches its own. If the CA is yours, name it with --issuer-ca", chain.Host)
		}
	}
	return want, nil
}

func (reg *registration) checkGivenThumbprints() {
	given := reg.registrar.Thumbprints
	for _, chain := range reg.ReadBack.Chains {
		if chain.NeedsThumbprint() && !slices.Contains(given, chain.Thumbprint) {
			reg.recorder.Warnf(plan.ThumbprintInDoubt, "--thumbprint lacks the thumbprint of the last certificate that %s sends (%s), "+
				"so STS may refuse the host; add it", chain.Host, chain.Thumbprint)
		}
	}
	if !slices.Contains(given, reg.Thumbprint) {
		reg.Thumbprint = given[0]
	}
}

// thumbprintsInUse is empty unless the read-back has succeeded, as a failure says nothing about the host's CA.
func (reg *registration) thumbprintsInUse(want iam.Want) []string {
	if reg.ReadBack.Status != plan.OK {
		return nil
	}
	return want.Thumbprints
}

// ageThumbprints marks the thumbprints that irsad has added and that the host no longer needs. They are removed after the retention.
func (reg *registration) ageThumbprints(ctx context.Context, want iam.Want, current iam.State) {
	if !reg.hostsDocuments() {
		return
	}
	age := func(l ledger.Ledger, now time.Time) ledger.Ledger {
		l, due := l.ObserveThumbprints(reg.provider.ARN, reg.thumbprintsInUse(want), reg.Retention, now)
		return l.WithThumbprints(reg.provider.ARN, nil, current.Lacks(due))
	}
	_ = reg.Records.Record(ctx, []string{"~ which of irsad's thumbprints are in use"}, age) // The report has the failure.
}

// recordThumbprints is called after IAM has answered. If the record is lost, the only harm is that irsad never removes that thumbprint.
// Nothing is recorded for documents that someone else hosts, as several machines may register those, each seeing another chain.
func (reg *registration) recordThumbprints(l ledger.Ledger, diff iam.Diff) ledger.Ledger {
	if !reg.hostsDocuments() {
		return l
	}
	return l.WithThumbprints(reg.provider.ARN, diff.AddThumbprints, diff.RemoveThumbprints)
}
