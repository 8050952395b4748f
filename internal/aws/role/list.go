package role

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/owner"
)

// An Entry is a role that trusts the cluster.
type Entry struct {
	iam.Role
	// ServiceAccounts are those that its trust policy names, wildcards and all.
	ServiceAccounts []string `json:"service_accounts"`
	// Owned is whether irsad created it.
	Owned bool `json:"owned"`
	// Shared is whether it has statements about anyone else.
	Shared bool `json:"shared"`
}

// A Listing is by name.
type Listing struct {
	IssuerURL string  `json:"issuer_url"`
	Roles     []Entry `json:"roles"`
}

// List returns the roles that name the cluster's ServiceAccounts, or those that match NAMESPACE/NAME if that is given.
func (m Manager) List(ctx context.Context, serviceAccounts []string) (Listing, error) {
	listing := Listing{IssuerURL: m.IssuerURL, Roles: []Entry{}}
	roles, err := m.IAM.AllRoles(ctx)
	if err != nil {
		return listing, err
	}
	for _, role := range roles {
		entry, isListed := m.entryOf(role, serviceAccounts)
		if !isListed {
			continue
		}
		tagged, err := m.IAM.Role(ctx, role.Name) // a listing has no tags
		if err != nil {
			return listing, err
		}
		entry.Owned = tagged != nil && tagged.Tag(owner.Managed) == owner.Created
		if listing.Roles = append(listing.Roles, entry); len(listing.Roles)%100 == 0 {
			m.IAM.Say(fmt.Sprintf("read the tags of %d roles so far", len(listing.Roles)))
		}
	}
	slices.SortFunc(listing.Roles, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return listing, nil
}

func (m Manager) entryOf(role iam.RoleState, serviceAccounts []string) (Entry, bool) {
	trust, err := policy.Parse(role.Trust)
	if err != nil {
		m.IAM.Say(fmt.Sprintf("left out %s, whose trust policy %v", role.ARN, err))
	}
	grants := trust.Grants(m.providerARN(), m.Audiences)
	entry := Entry{
		Role: role.Role, ServiceAccounts: lists.SortedUnion(each("", grants, policy.Grant.String)),
		Shared: slices.ContainsFunc(trust.Statements, func(s policy.Statement) bool { return !slices.Equal(s.Federated, []string{m.providerARN()}) }),
	}
	return entry, slices.ContainsFunc(grants, func(g policy.Grant) bool {
		return len(serviceAccounts) == 0 || overlaps(g, each("", serviceAccounts, subjectOf))
	})
}

// overlaps reports whether a grant covers one of the subjects, or one of them is a pattern that covers it.
func overlaps(g policy.Grant, subjects []string) bool {
	return slices.ContainsFunc(subjects, func(subject string) bool { return g.Covers(subject) || policy.Like(subject, g.Subject) })
}
