package state

import (
	"context"
	"errors"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// WitnessTimeout is how long an issuer's keys wait for a remote witness, such as IAM, to object. Each pass asks again.
const WitnessTimeout = 2 * time.Second

// ErrNotChecked means that irsad may not or cannot read the provider, and that waiting would not change that.
var ErrNotChecked = errors.New("the provider was not checked")

// A ProviderWitness reads the tags that irsad has left on the identity provider. They outlast a restore of the ledger's store.
type ProviderWitness interface {
	// ReadTags returns zero tags if there is no provider. It fails with ErrNotChecked if irsad has no way to ask.
	ReadTags(context.Context, issuer.Issuer, ledger.Ledger) (ledger.ProviderTags, error)
}

// HostedKeys is the JWKS as the host has it, with any other sign there that the issuer has had a ledger.
type HostedKeys struct {
	// Where names the JWKS, for messages.
	Where  string
	Exists bool
	Keys   keys.Set
	// Unreadable says why no keys could be read from a JWKS that exists.
	Unreadable error
	// IsStored is whether the JWKS is kept apart from the ledger, with its seal in Data. A server makes its JWKS from the ledger.
	IsStored bool
	Data     []byte
	// HasOtherState is whether the host has something else that irsad creates only after a ledger, such as its CA.
	HasOtherState bool
	// IsNameFree is whether the bucket itself is missing, so that anyone could claim its name.
	IsNameFree bool
}

// Recovered is a stored ledger together with the verdict of its witnesses.
type Recovered struct {
	ledger.Recovery
	Stored    Stored
	Witnesses ledger.Witnesses
}

// AsStored returns what the store held, in the form that the ledger's rules take.
func (r Recovered) AsStored() ledger.Stored {
	stored := ledger.Stored{IsDamaged: r.Stored.Damage != nil}
	if r.Stored.IsUsable() {
		stored.Ledger = &r.Stored.Ledger
	}
	return stored
}

// Judge says whether the stored ledger is current, going by the hosted JWKS and by the memory. It makes no call, and changes nothing.
func (k *Keeper) Judge(stored Stored, hosted HostedKeys) Recovered {
	found := Recovered{Stored: stored, Witnesses: k.Memory.witnesses()}
	found.Witnesses.HasOtherState = hosted.HasOtherState
	if hosted.IsStored {
		found.Witnesses.JWKS = hosted.Data
		found.Witnesses.HasJWKS = hosted.Exists
	}
	if stored.IsKnown() && !k.IsBoundTo(stored.Known) {
		found.Witnesses.Provider = ledger.ProviderTags{} // The provider of another URL says nothing about this ledger.
	}
	found.Recovery = ledger.Recover(found.AsStored(), found.Witnesses)
	return found
}

// A Reading is the outcome of reading the host and then the ledger.
type Reading struct {
	Hosted HostedKeys
	Stored Stored
	// Err is the error of Keeper.Read.
	Err error
	// IsAdoption is whether a person is confirming the ledger, and so must be told all that the provider knows.
	IsAdoption bool
}

// Recover comes between reading the ledger and doing anything with it. It judges the ledger, and decides what is served.
// If the store could not be read, a server goes on from this node's copy.
func (k *Keeper) Recover(ctx context.Context, reading Reading) Recovered {
	if errors.Is(reading.Err, ledger.ErrLaterFormat) {
		k.followLaterFormat(reading.Stored)
		return Recovered{Recovery: ledger.Recovery{Ledger: reading.Stored.Known}, Stored: reading.Stored}
	}
	found := k.Judge(reading.Stored, reading.Hosted)
	if found.ID != "" && k.mustAskProvider(found, reading) {
		k.askProviderBriefly(ctx, found.Ledger)
		k.Memory.update(func() { k.Memory.hasAskedProvider = true })
		found = k.Judge(reading.Stored, reading.Hosted)
	}
	k.accept(found)
	return found
}

// mustAskProvider is false in a steady pass. Once a process has asked, its memory and the JWKS's seal vouch for the ledger.
func (k *Keeper) mustAskProvider(found Recovered, reading Reading) bool {
	switch {
	case reading.Err != nil:
		return !reading.Hosted.IsStored && !found.Witnesses.HasAcceptedStored
	case found.Verdict != ledger.Current || reading.IsAdoption:
		return true
	}
	isUnsealed := reading.Hosted.IsStored && !found.Seals(reading.Hosted.Data)
	return !k.hasAskedProvider() || isUnsealed
}

func (k *Keeper) hasAskedProvider() (hasAsked bool) {
	k.Memory.update(func() { hasAsked = k.Memory.hasAskedProvider })
	return hasAsked
}

// AskProvider reads the provider's tags into the memory. It is no error if irsad has no way to ask.
func (k *Keeper) AskProvider(ctx context.Context, l ledger.Ledger) error {
	tags, err := k.Provider.ReadTags(ctx, k.Issuer(), l)
	switch {
	case errors.Is(err, ErrNotChecked):
		return nil
	case err != nil:
		return err
	}
	k.Memory.SetProviderTags(tags)
	return nil
}

func (k *Keeper) askProviderBriefly(ctx context.Context, l ledger.Ledger) {
	ctx, cancel := context.WithTimeout(ctx, WitnessTimeout)
	defer cancel()
	_ = k.AskProvider(ctx, l) // An outage of IAM must not stop an issuer.
}
