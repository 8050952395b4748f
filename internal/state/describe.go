package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/source"
)

// DescribeChange returns the details of a plan.Change that turns one version of the ledger into another.
func DescribeChange(before, after ledger.Ledger, view source.View) []string {
	return slices.Concat(
		describeIssuer(before, after),
		describeKeyChanges(before, after, view),
		describeStagedAndRevoked(before, after),
		describeHosting(before, after),
		describeSettings(before, after),
	)
}

func describeIssuer(before, after ledger.Ledger) (details []string) {
	if before.Issuer != "" && (before.Issuer != after.Issuer || before.JWKSPath != after.JWKSPath) {
		details = append(details, fmt.Sprintf("~ issuer %s, JWKS at %s", after.Issuer, after.JWKSPath))
	}
	if before.IsInTeardown() && !after.IsInTeardown() {
		details = append(details, "- the mark of a destroyed issuer")
	}
	switch {
	case before.Owner.Term == after.Owner.Term && describeOwner(before.Owner) == describeOwner(after.Owner):
	case before.Owner.Term == "":
		details = append(details, "+ owner "+describeOwner(after.Owner))
	default:
		details = append(details, "~ owner "+describeOwner(after.Owner))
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

func describeKeyChanges(before, after ledger.Ledger, view source.View) (details []string) {
	for _, entry := range after.Keys {
		id := entry.Key.ID()
		i := slices.IndexFunc(before.Keys, func(old ledger.Entry) bool { return old.Key == entry.Key })
		switch {
		case i < 0:
			details = append(details, fmt.Sprintf("+ key %s (%s, %s)", id, entry.Key.Algorithm(), describeSources(view.SourcesOf(entry.Key))))
		case stateOf(before.Keys[i]) != stateOf(entry):
			details = append(details, fmt.Sprintf("~ key %s: %s -> %s", id, stateOf(before.Keys[i]), stateOf(entry)))
		case entry.Unexplained.IsSet() && !before.Keys[i].Unexplained.IsSet():
			details = append(details, "~ key "+id+": unexplained")
		}
	}
	for _, old := range before.Keys {
		if !slices.ContainsFunc(after.Keys, func(entry ledger.Entry) bool { return entry.Key == old.Key }) {
			details = append(details, "- key "+old.Key.ID())
		}
	}
	return details
}

func describeSources(sources []string) string {
	if len(sources) == 0 {
		return "shown by no source, so kept for one retention"
	}
	return "from " + strings.Join(sources, ", ")
}

func describeStagedAndRevoked(before, after ledger.Ledger) (details []string) {
	for _, staged := range after.Staged {
		if !slices.ContainsFunc(before.Staged, func(old ledger.Staged) bool { return old.Key == staged.Key }) {
			details = append(details, "+ staged key "+staged.Key.ID())
		}
	}
	for _, revoked := range after.Revoked {
		if !slices.ContainsFunc(before.Revoked, func(old ledger.Revoked) bool { return old.ID == revoked.ID }) {
			details = append(details, "+ revocation of "+revoked.ID)
		}
	}
	return details
}

func describeHosting(before, after ledger.Ledger) (details []string) {
	old := before.Hosting
	next := after.Hosting
	if next.Adopted && !old.Adopted {
		details = append(details, "+ adopted documents, with the JWKS at "+after.JWKSPath)
	}
	if next.Access != old.Access {
		details = append(details, "~ "+DescribeAccess(next.Access))
	}
	if next.Distribution != old.Distribution && next.Distribution != "" {
		details = append(details, "+ distribution "+next.Distribution)
	}
	if before.ID != "" && !slices.Equal(old.Unblocked, next.Unblocked) {
		details = append(details, "+ a record of the Block Public Access settings that irsad turns off")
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

// DescribeAccess says how stored documents become readable.
func DescribeAccess(way ledger.Access) string {
	switch way {
	case ledger.ByACL:
		return "public read of the two documents, by their ACLs"
	case ledger.ByCloudFront:
		return "read of the two documents by the distribution alone"
	case ledger.Unmanaged:
		return "access to the documents is left as it is"
	}
	return "public read of the two documents, by bucket policy"
}

func describeSettings(before, after ledger.Ledger) (details []string) {
	if before.ID == "" {
		return nil
	}
	if after.Settings.KeyRetention != before.Settings.KeyRetention {
		details = append(details, "~ key retention "+time.Duration(after.Settings.KeyRetention).String())
	}
	if !slices.Equal(after.Settings.Audiences, before.Settings.Audiences) {
		details = append(details, "~ audiences "+strings.Join(after.Settings.Audiences, ", "))
	}
	if after.Hosting.Place != before.Hosting.Place {
		details = append(details, "~ hosting: "+string(after.Hosting.Place))
	}
	if after.CA.Thumbprint != before.CA.Thumbprint {
		details = append(details, "~ CA "+after.CA.Thumbprint)
	}
	return details
}
