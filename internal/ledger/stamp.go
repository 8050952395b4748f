package ledger

import (
	"encoding/json"
	"time"
)

// A Stamp is a moment by the store's clock, or unset.
//
// A writer cannot know when its write will land: it may stall for a day. So it
// stamps "this-write", and readers take the time at which the store received
// that version. The next write keeps the time that they took.
type Stamp struct {
	unix    int64
	pending bool
}

var thisWrite = Stamp{pending: true}

const thisWriteText = "this-write"

// IsSet reports whether the stamp marks a moment.
func (s Stamp) IsSet() bool { return s != Stamp{} }

// Time returns the moment, or the zero time if it is unset or not yet stored.
func (s Stamp) Time() time.Time {
	if s.unix == 0 {
		return time.Time{}
	}
	return time.Unix(s.unix, 0).UTC()
}

func (s Stamp) isOlder(age time.Duration, now time.Time) bool {
	return s.unix != 0 && now.Sub(s.Time()) >= age
}

// while keeps the moment at which something began to hold, for as long as it does.
func (s Stamp) while(holds bool) Stamp {
	switch {
	case !holds:
		return Stamp{}
	case s.IsSet():
		return s
	}
	return thisWrite
}

func (s *Stamp) resolve(written time.Time) {
	if s.pending {
		*s = Stamp{unix: written.Unix()}
	}
}

// MarshalJSON returns null, "this-write" or a time in RFC 3339.
func (s Stamp) MarshalJSON() ([]byte, error) {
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
func (s *Stamp) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "null":
		*s = Stamp{}
	case `"` + thisWriteText + `"`:
		*s = thisWrite
	default:
		var moment time.Time
		if err := moment.UnmarshalJSON(data); err != nil {
			return err
		}
		*s = Stamp{unix: moment.Unix()}
	}
	return nil
}
