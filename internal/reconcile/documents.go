package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// storedDocuments are the two documents in a bucket or a folder, at one moment.
type storedDocuments struct {
	jwksAt, discoveryAt         store.Document
	storedJWKS, storedDiscovery store.Snapshot
	hosted                      hostedKeys
}

func readDocuments(ctx context.Context, jwks, discovery store.Document) (s storedDocuments, err error) {
	s = storedDocuments{jwksAt: jwks, discoveryAt: discovery}
	if s.storedJWKS, err = jwks.Read(ctx); err == nil {
		s.storedDiscovery, err = discovery.Read(ctx)
	}
	s.hosted = hostedKeys{where: jwks.String(), exists: s.storedJWKS.Exists, inStore: true, data: s.storedJWKS.Data}
	if s.hosted.exists {
		s.hosted.keys, s.hosted.unreadable = readStoredJWKS(s.hosted.data)
	}
	return s, err
}

func readStoredJWKS(data []byte) (keys.Set, error) {
	if len(data) > store.MaxSize {
		return keys.Set{}, errors.New("it is larger than 1 MiB")
	}
	switch set, err := keys.ParseJWKS(data); {
	case err == nil || errors.Is(err, keys.ErrEmpty):
		return set, nil
	case !bytes.Contains(data, []byte(`"keys"`)):
		return keys.Set{}, errors.New(`it has no list named "keys"`)
	}
	// As a file, so that another tool's JWKS without key IDs can be adopted.
	return keys.Parse(data)
}

func (s *storedDocuments) jwks() hostedKeys { return s.hosted }

func (s *storedDocuments) confirmUnclaimed(ctx context.Context) error {
	return unchanged(ctx, s.jwksAt, s.storedJWKS)
}

// areAdopted reports whether a first ledger finds documents in place.
func (s *storedDocuments) areAdopted(p *pass, d *decision) bool {
	return d.isFirst && !d.stored.usable() && p.Consent.AdoptDocuments && (s.storedJWKS.Exists || s.storedDiscovery.Exists)
}

type discoveryLinks struct {
	Issuer  string `json:"issuer"`
	JWKSURI string `json:"jwks_uri"`
}

// links is empty for anything but a discovery document.
func (s *storedDocuments) links() (links discoveryLinks) {
	_ = json.Unmarshal(s.storedDiscovery.Data, &links)
	return links
}

func (s *storedDocuments) step(p *pass, d *decision) Step {
	iss := p.issuer()
	step := Step{Name: StepDocuments, Detail: countKeys(d.published) + " in " + s.jwksAt.String()}
	jwks, err := d.next.StoredJWKS()
	if err == nil {
		err = s.checkReplaceable(p, d)
	}
	if err != nil {
		return Step{Name: StepDocuments, err: err}
	}
	if !d.isFirst && s.storedDiscovery.Exists && s.links().JWKSURI != iss.JWKSURL() {
		p.warn(ForeignKey, fmt.Sprintf("%s was altered, and no longer leads to this issuer's keys%s", s.discoveryAt, intrusion))
	}
	d.next.Hosting.Adopted = d.next.Hosting.Adopted || s.areAdopted(p, d)

	write := func(object store.Blob, stored store.Snapshot, data []byte, details []string) {
		if !bytes.Equal(stored.Data, data) {
			step.Changes = append(step.Changes, Change{
				Action: actionFor(stored.Exists), Resource: "document", Name: object.String(), Details: details,
				do: func(ctx context.Context) error { return object.Swap(ctx, stored, data) },
			})
		}
	}
	details := describeSetChange(s.hosted.keys, d.published)
	if len(details) == 0 {
		details = []string{"~ the same keys, in other bytes"}
	}
	write(s.jwksAt, s.storedJWKS, jwks, details)
	write(s.discoveryAt, s.storedDiscovery, iss.Discovery(), describeDiscoveryChange(s.storedDiscovery.Data, iss))
	return step
}

// checkReplaceable keeps an adoption from changing the string that every trust policy holds.
func (s *storedDocuments) checkReplaceable(p *pass, d *decision) error {
	iss, links := p.issuer(), s.links()
	switch {
	case !d.isFirst || d.stored.usable() || !s.storedDiscovery.Exists || bytes.Equal(s.storedDiscovery.Data, iss.Discovery()):
		return nil
	case !p.Consent.AdoptDocuments:
		return fmt.Errorf("%s exists, and irsad did not write it; pass --adopt to replace it, or choose another --prefix", s.discoveryAt)
	case links.Issuer != "" && links.Issuer != iss.URL():
		return fmt.Errorf("%s is that of the issuer %.300q, and replacing it would stop every token of that one; keep it with --issuer-url %s, or, if it is out of use, delete that document first",
			s.discoveryAt, links.Issuer, shell.Quote(fmt.Sprintf("%.255s", links.Issuer)))
	case links.JWKSURI != "" && links.JWKSURI != iss.JWKSURL() && !s.storedJWKS.Exists:
		return fmt.Errorf("%s has its keys at %.300q, and not at %s, so irsad cannot tell which are in use; pass their path below the issuer as --jwks-path, or copy that JWKS to %s",
			s.discoveryAt, links.JWKSURI, iss.JWKSURL(), s.jwksAt)
	}
	return nil
}

func describeDiscoveryChange(stored []byte, iss issuer.Issuer) (details []string) {
	var before, after map[string]json.RawMessage
	if json.Unmarshal(stored, &before) != nil || json.Unmarshal(iss.Discovery(), &after) != nil || before == nil {
		return []string{"+ issuer " + iss.URL()}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		was, _ := json.Marshal(before[name]) // both are JSON, which this compacts
		switch is, _ := json.Marshal(after[name]); {
		case before[name] == nil:
			details = append(details, fmt.Sprintf("+ %s %s", name, is))
		case !bytes.Equal(was, is):
			details = append(details, fmt.Sprintf("~ %s %.200s -> %s", name, was, is))
		}
		delete(before, name)
	}
	if len(before) > 0 {
		details = append(details, fmt.Sprintf("- %.200s", fmt.Sprintf("%q", slices.Sorted(maps.Keys(before)))))
	}
	if len(details) == 0 {
		return []string{"~ the same members, in other bytes"}
	}
	return details
}

// emptyingStep leaves a JWKS with no keys, as only that makes a stalled writer's conditional put fail.
func (s *storedDocuments) emptyingStep(destroyed ledger.Ledger) Step {
	empty, err := destroyed.StoredJWKS()
	step := Step{Name: StepDocuments, Detail: "no key in " + s.jwksAt.String(), err: err}
	if !bytes.Equal(s.storedJWKS.Data, empty) {
		step.Changes = append(step.Changes, Change{
			Action: actionFor(s.storedJWKS.Exists), Resource: "document", Name: s.jwksAt.String(), Details: describeSetChange(s.hosted.keys, keys.Set{}),
			do: func(ctx context.Context) error { return s.jwksAt.Swap(ctx, s.storedJWKS, empty) },
		})
	}
	if s.storedDiscovery.Exists && !destroyed.Hosting.Adopted {
		step.Changes = append(step.Changes, Change{Action: Delete, Resource: "document", Name: s.discoveryAt.String(), do: s.discoveryAt.Delete})
	}
	return step
}
