package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

func describeLedgerChange(before, after ledger.Ledger, v view) []string {
	var details []string
	if before.Issuer != "" && (before.Issuer != after.Issuer || before.JWKSPath != after.JWKSPath) {
		details = append(details, fmt.Sprintf("~ issuer %s, JWKS at %s", after.Issuer, after.JWKSPath))
	}
	if before.IsLeaving() && !after.IsLeaving() {
		details = append(details, "- the mark of a destroyed issuer")
	}
	if before.Owner.Term != after.Owner.Term || describeOwner(before.Owner) != describeOwner(after.Owner) {
		sign := "~ "
		if before.Owner.Term == "" {
			sign = "+ "
		}
		details = append(details, sign+"owner "+describeOwner(after.Owner))
	}
	for _, entry := range after.Keys {
		i := slices.IndexFunc(before.Keys, func(e ledger.Entry) bool { return e.Key == entry.Key })
		switch {
		case i < 0:
			details = append(details, fmt.Sprintf("+ key %s (%s, %s)", entry.Key.ID(), entry.Key.Algorithm(), describeSources(v.sourcesOf(entry.Key))))
		case stateOf(before.Keys[i]) != stateOf(entry):
			details = append(details, fmt.Sprintf("~ key %s: %s -> %s", entry.Key.ID(), stateOf(before.Keys[i]), stateOf(entry)))
		case entry.Unexplained.IsSet() && !before.Keys[i].Unexplained.IsSet():
			details = append(details, "~ key "+entry.Key.ID()+": unexplained")
		}
	}
	for _, entry := range before.Keys {
		if !slices.ContainsFunc(after.Keys, func(e ledger.Entry) bool { return e.Key == entry.Key }) {
			details = append(details, "- key "+entry.Key.ID())
		}
	}
	return slices.Concat(details, describeIntents(before, after), describeHosting(before, after), describeSettings(before, after))
}

func describeHosting(before, after ledger.Ledger) (details []string) {
	was, is := before.Hosting, after.Hosting
	if is.Adopted && !was.Adopted {
		details = append(details, fmt.Sprintf("+ adopted documents, with the JWKS at %s", after.JWKSPath))
	}
	if is.Way != was.Way {
		details = append(details, "~ "+describeWay(is.Way))
	}
	if is.Distribution != was.Distribution && is.Distribution != "" {
		details = append(details, "+ distribution "+is.Distribution)
	}
	if before.ID != "" && !slices.Equal(was.Unblocked, is.Unblocked) {
		details = append(details, "+ a record of the blocks that irsad lifts")
	}
	if before.Member.UID != after.Member.UID {
		details = append(details, "+ Cluster object "+after.Member.UID)
	}
	for _, role := range after.AccountRoles {
		if !slices.Contains(before.AccountRoles, role) {
			details = append(details, "+ account of "+role)
		}
	}
	return details
}

func describeSettings(before, after ledger.Ledger) (details []string) {
	if before.ID == "" {
		return nil
	}
	if is := after.Settings.KeyRetention; is != before.Settings.KeyRetention {
		details = append(details, "~ key retention "+time.Duration(is).String())
	}
	if is := after.Settings.Audiences; !slices.Equal(is, before.Settings.Audiences) {
		details = append(details, "~ audiences "+strings.Join(is, ", "))
	}
	if is := after.Hosting.Place; is != before.Hosting.Place {
		details = append(details, "~ hosting: "+string(is))
	}
	if is := after.CA.Thumbprint; is != before.CA.Thumbprint {
		details = append(details, "~ CA "+is)
	}
	return details
}

// describeIntents is about what only a person's command or a mended ledger changes.
func describeIntents(before, after ledger.Ledger) (details []string) {
	for _, staged := range after.Staged {
		if !slices.ContainsFunc(before.Staged, func(s ledger.Staged) bool { return s.Key == staged.Key }) {
			details = append(details, "+ staged key "+staged.Key.ID())
		}
	}
	for _, revoked := range after.Revoked {
		if !slices.ContainsFunc(before.Revoked, func(r ledger.Revoked) bool { return r.ID == revoked.ID }) {
			details = append(details, "+ revocation of "+revoked.ID)
		}
	}
	return details
}

func describeOwner(owner ledger.Owner) string {
	switch {
	case owner.ClusterName != "" && owner.ClusterUID != "":
		return owner.ClusterName + ", kube-system UID " + owner.ClusterUID
	case owner.ClusterUID != "":
		return "kube-system UID " + owner.ClusterUID
	case owner.ClusterName != "":
		return owner.ClusterName + ", known by its keys"
	}
	return "known by its keys"
}

func describeSources(sources []string) string {
	if len(sources) == 0 {
		return "shown by no source, so kept for one retention"
	}
	return "from " + strings.Join(sources, ", ")
}

func describeSetChange(before, after keys.Set) []string {
	var details []string
	for _, key := range after.Without(before).Keys() {
		details = append(details, "+ key "+key.ID())
	}
	for _, key := range before.Without(after).Keys() {
		details = append(details, "- key "+key.ID())
	}
	return details
}

func countKeys(set keys.Set) string {
	if set.Len() == 1 {
		return "1 key"
	}
	return fmt.Sprintf("%d keys", set.Len())
}

// describeDoubt says what a person is asked to confirm.
func describeDoubt(published, seen keys.Set) string {
	if published.Equal(seen) {
		return "The published keys are exactly those of the sources: " + seen.String()
	}
	return fmt.Sprintf("Published, and shown by no source: %s. Shown by a source, and not published: %s", published.Without(seen), seen.Without(published))
}
