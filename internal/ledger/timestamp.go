package ledger

import (
	"encoding/json"
	"time"
)

// A Timestamp is a point in time by the store's clock, or unset.
//
// A writer cannot know when its write will land: it may stall for a day. So it stores the text "this-write",
// and readers replace that with the time at which the store received that version. The next write stores the resulting time.
type Timestamp struct {
	unix int64
	// pending is whether the stamp stands for the time of a write that has not been read back yet.
	pending bool
}

// thisWrite is the only time that a rule may put into the ledger.
var thisWrite = Timestamp{pending: true}

const thisWriteText = "this-write"

// IsSet reports whether the stamp has a time, or will have one once it is stored.
func (s Timestamp) IsSet() bool { return s != Timestamp{} }

// Time returns the zero time for a stamp that is unset or not yet stored.
func (s Timestamp) Time() time.Time {
	if s.unix == 0 {
		return time.Time{}
	}
	return time.Unix(s.unix, 0).UTC()
}

// isOlderThan reports whether at least age has passed. It is false for a stamp that is unset or not yet stored.
func (s Timestamp) isOlderThan(age time.Duration, now time.Time) bool {
	return s.unix != 0 && now.Sub(s.Time()) >= age
}

// orThisWrite sets a stamp that is unset, and keeps the time of one that is set.
func (s Timestamp) orThisWrite() Timestamp {
	if s.IsSet() {
		return s
	}
	return thisWrite
}

// setWhile tracks since when a condition has been true. It clears the stamp when the condition is false.
func (s Timestamp) setWhile(condition bool) Timestamp {
	if !condition {
		return Timestamp{}
	}
	return s.orThisWrite()
}

func (s *Timestamp) resolve(written time.Time) {
	if s.pending {
		*s = Timestamp{unix: written.Unix()}
	}
}

// MarshalJSON returns null, "this-write" or a time in RFC 3339.
func (s Timestamp) MarshalJSON() ([]byte, error) {
	switch {
	case s.pending:
		return json.Marshal(thisWriteText)
	case !s.IsSet():
		return []byte("null"), nil
	default:
		return json.Marshal(s.Time())
	}
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *Timestamp) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "null":
		*s = Timestamp{}
	case `"` + thisWriteText + `"`:
		*s = thisWrite
	default:
		var moment time.Time
		if err := moment.UnmarshalJSON(data); err != nil {
			return err
		}
		*s = Timestamp{unix: moment.Unix()}
	}
	return nil
}
