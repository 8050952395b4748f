package model

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

// The events in this file are what happens to state behind irsad's back.

// harm notes a loss that may leave no sign.
func (w *world) harm() { w.harmedAt, w.areMarksInDoubt, w.lostLedger = w.tick, true, nil }

func (w *world) forgeTheJWKS() {
	if w.jwks == nil || w.published.Len() == 0 || w.wasDestroyed {
		return
	}
	if w.harmedAt > 0 {
		w.harm()
	}
	if w.oneIn(2) {
		w.log("the JWKS is deleted")
		w.jwksDeletedAt = w.tick
		w.jwks.put(nil)
		return
	}
	w.log("the JWKS is forged, with white space after it")
	w.jwks.put(append(issuer.JWKS(union(w.published, testkeys.Set(forgedKey))), strings.Repeat(" ", 200+w.tick)...))
	w.jwks.versions[w.jwks.latest()].byIntruder = true
}

func epochOf(ledger []byte) string {
	if !bytes.HasSuffix(ledger, []byte("}\n")) {
		return ""
	}
	_, rest, _ := strings.Cut(string(ledger), `"epoch": `)
	epoch, _, _ := strings.Cut(rest, ",")
	return epoch
}

// someBackup is never of a later format, which only an upgrade would mend.
func (w *world) someBackup() []byte {
	backup := pick(w, w.ledger.versions).Data
	if bytes.Contains(backup, []byte(`"version": 99`)) {
		return nil
	}
	return backup
}

func (w *world) harmTheLedger() {
	good := w.ledger.current().Data
	if good == nil {
		return
	}
	harmed := pick(w, [][]byte{nil, good[:len(good)/2], w.someBackup(), w.someBackup()})
	w.log("the ledger is lost, damaged or replaced by a backup, and has", nameOf(heldIn(harmed)))
	// The JWKS shows the harm if it was made from the latest ledger, and the harmed one is from another epoch.
	isShown := w.harmedAt == 0 && w.jwks != nil && w.jwks.current().Exists && !w.jwks.current().byIntruder && !w.isAnyRunning(nil) &&
		keysIn(w.jwks.current().Data).Equal(w.published) &&
		epochOf(good) == epochOf(w.ledger.versions[w.publishedBasis].Data) && epochOf(harmed) != epochOf(good)
	if w.harmedAt, w.lostLedger = w.tick, good; !isShown {
		w.harm()
	}
	w.ledger.put(harmed)
}

func (w *world) loseTheCA() {
	if w.ca != nil {
		w.log("the CA is lost")
		w.harmedAt = w.tick
		w.ca.put(nil)
	}
}

func (w *world) loseADisk() {
	if daemon := pick(w, w.daemons); daemon.disk != nil {
		w.log(daemon.name, "loses its state folder")
		daemon.kill()
		daemon.disk = w.newDisk()
		daemon.start()
	}
}

// restoreEtcd takes both Secrets back, and with them every pod.
func (w *world) restoreEtcd() {
	if w.store != inSecret {
		return
	}
	backup := w.someBackup()
	w.log("etcd is restored, and the ledger has", nameOf(heldIn(backup)))
	w.harm()
	w.ledger.put(backup)
	if w.ca != nil {
		w.ca.put(pick(w, w.ca.versions).Data)
	}
	for _, daemon := range w.daemons {
		daemon.start()
	}
}

// restoreTheBucket takes the ledger and the JWKS back to the same moment, so that the seal shows nothing.
func (w *world) restoreTheBucket() {
	if w.host != inBucket || w.store != inS3 || w.wasDestroyed {
		return
	}
	backup := pick(w, w.jwks.versions)
	if !backup.Exists || backup.ledger == nil {
		return
	}
	w.log("the bucket is restored, and the JWKS has", nameOf(keysIn(backup.Data)))
	w.harm()
	w.ledger.put(backup.ledger)
	w.jwks.put(backup.Data)
}

func (w *world) expireTheBucket() {
	if w.host != inBucket {
		return
	}
	w.log("every object in the bucket expires")
	w.harm()
	w.jwksDeletedAt = w.tick
	for _, p := range w.s3.places {
		p.put(nil)
	}
}

// loseStateUnderADaemon requires a daemon that is up to date to put back what is lost, with no person.
func (w *world) loseStateUnderADaemon() {
	daemon := pick(w, w.daemons)
	if w.host == elsewhere || !w.isLive() {
		return
	}
	w.calmly(func() {
		if !w.bringUpToDate(daemon) {
			return
		}
		held, ca := w.held, daemon.servedCA()
		w.harm()
		for _, p := range []*place{w.ledger, w.ca, w.discovery, w.jwks} {
			if p != nil && w.oneIn(2) {
				w.log("the", p.name, "is lost")
				p.put(nil)
			}
		}
		// Files whose keys are all revoked prove nothing to a new process.
		canProveAgain := w.hasAPIServer || union(daemon.files[0].keys, daemon.files[1].keys).Overlaps(held)
		if canProveAgain && daemon.disk != nil && (w.ca == nil || w.store == inSecret) && w.oneIn(2) {
			w.log(daemon.name, "restarts")
			daemon.start()
		}
		daemon.complete(runPass)
		w.require(daemon.result.Ready && held.Without(w.held).Len() == 0, "a daemon puts back the state that it knows")
		w.require(ca == nil || ca.Equal(daemon.servedCA()), "a daemon puts back the CA that it knows")
	})
}

// replaceTheCA follows the manual: stop the servers, delete every copy, and adopt.
func (w *world) replaceTheCA() {
	if w.ca == nil || !w.isLive() {
		return
	}
	w.calmly(func() {
		if !w.bringUpToDate(w.daemons[0]) {
			return
		}
		old := issuer.Thumbprint(w.daemons[0].servedCA())
		w.ca.put(nil)
		for _, daemon := range w.daemons {
			if daemon.disk != nil {
				daemon.disk.ca.data = nil
			}
			daemon.start()
		}
		p := w.command("apply --adopt for a new CA", w.daemons[0], w.adoption())
		if p.complete(runPass); !p.result.Status(plan.StepLedger).IsDone() {
			w.harm()
			return
		}
		for _, account := range w.accounts {
			provider := account.provider()
			w.require(provider == nil || !slices.Contains(provider.ThumbprintList, old), "a replaced CA is no longer trusted")
		}
		if p.result.Status(plan.StepProvider).IsDone() {
			w.retiredCA = old
		}
	})
}

// editLedger changes the stored ledger as another program would.
func (w *world) editLedger(edit func(document map[string]json.RawMessage)) {
	var document map[string]json.RawMessage
	if err := json.Unmarshal(w.ledger.current().Data, &document); err != nil {
		panic(err)
	}
	edit(document)
	w.ledger.put(append(testkeys.Must(json.MarshalIndent(document, "", "  ")), '\n'))
}

func withItem(list json.RawMessage, item string) json.RawMessage {
	var items []json.RawMessage
	if err := json.Unmarshal(list, &items); err != nil {
		panic(err)
	}
	return testkeys.Must(json.Marshal(append(items, json.RawMessage(item))))
}

func (w *world) plantAKey() {
	daemon := pick(w, w.daemons)
	if w.host == elsewhere || !w.isLive() || w.record(plantedKey).mayLeave {
		return
	}
	w.calmly(func() {
		if !w.bringUpToDate(daemon) {
			return
		}
		w.log("a key is planted in the ledger")
		w.record(plantedKey).mayLeave, w.wasEdited = true, true
		w.editLedger(func(document map[string]json.RawMessage) {
			document["keys"] = withItem(document["keys"], `{"jwk":`+string(testkeys.Must(plantedKey.MarshalJSON()))+`,"first_seen":"this-write"}`)
		})
		daemon.complete(runPass)
		w.require(daemon.result.Warns(plan.UnexplainedKey), "a planted key raises an alarm")
		daemon.start().complete(runPass)
		w.require(daemon.result.Warns(plan.UnexplainedKey), "the alarm for a planted key outlasts a restart")
	})
}

// meetALaterFormat has a later irsad revoke a key, and then puts the ledger back.
func (w *world) meetALaterFormat() {
	daemon := pick(w, w.daemons)
	if w.host != onServer || !w.isLive() {
		return
	}
	w.calmly(func() {
		if !w.bringUpToDate(daemon) || daemon.serving.Len() == 0 {
			return
		}
		key, saved, writes := daemon.serving.Keys()[0], w.ledger.current().Data, w.writes
		for _, s := range allSigners { // The order of key IDs differs from run to run.
			if daemon.serving.Has(s.key) {
				key = s.key
			}
		}
		w.log("a later irsad revokes", signerOf(key).name)
		w.record(key).mayLeave = true
		w.editLedger(func(document map[string]json.RawMessage) {
			document["version"] = json.RawMessage("99")
			document["revoked"] = withItem(document["revoked"], `{"kid":"`+key.ID()+`","fingerprint":"`+key.Fingerprint()+`","at":"this-write"}`)
			if w.oneIn(2) {
				document["keys"] = json.RawMessage(`"in another form"`)
			}
		})
		daemon.followLedger()
		w.require(!daemon.serving.Has(key), "a later format's revocation is followed")
		daemon.complete(runPass)
		w.require(w.writes == writes && !daemon.serving.Has(key), "a later format is never written")
		w.harm()
		w.ledger.put(saved)
	})
}
