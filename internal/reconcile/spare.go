package reconcile

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
)

// A Spare is a node's own copy of state that is shared through a Secret or a
// bucket. With it, a control plane that boots serves its issuer before its API
// server is up. The daemon remembers it as it does any ledger that it has read.
type Spare struct {
	Ledger, CA store.Blob
}

// spares returns none for any process but the daemon.
func (s *Server) spares() Spare {
	if s.Handler == nil {
		return Spare{}
	}
	return s.Spare
}

func (p *pass) keepSpare(ctx context.Context, spare store.Blob, data []byte) {
	if spare == nil {
		return
	}
	current, err := spare.Read(ctx)
	if err == nil && !bytes.Equal(current.Data, data) {
		err = spare.Swap(ctx, current, data)
	}
	if err != nil {
		p.warn(NoSpare, fmt.Sprintf("irsad could not keep the copy from which it would serve after a restart with %s out of reach: %v", p.Ledger, err))
	}
}

func readSpare(ctx context.Context, spare store.Blob) store.Snapshot {
	if spare == nil {
		return store.Snapshot{}
	}
	snapshot, _ := spare.Read(ctx) // one that cannot be read is none
	return snapshot
}

func (s *serverSite) serveSpareLedger(ctx context.Context, p *pass) {
	spare := readSpare(ctx, s.spares().Ledger)
	if l, err := ledger.Decode(spare.Data, spare.Written); err == nil && p.isBoundTo(l) {
		s.serve(p.memory.recall(l))
		s.hosted = s.servedKeys()
		p.warn(ServingSpare, fmt.Sprintf("serving this node's copy of the ledger, from %s, until %s can be read", spare.Written.UTC().Format(time.RFC3339), p.Ledger))
	}
}
