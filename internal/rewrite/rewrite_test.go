package rewrite

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestMergeIsRepeatedUntilItIsKeptOrTheLimitIsReached(t *testing.T) {
	for needed, want := range map[int]error{0: nil, 1: nil, maxWrites - 1: nil, maxWrites + 1: ErrOverwritten} {
		synctest.Test(t, func(t *testing.T) {
			writes := 0
			err := UntilKept(t.Context(), func(context.Context) (bool, error) {
				if writes == needed {
					return false, nil
				}
				writes++
				return true, nil
			})
			if !errors.Is(err, want) || writes != min(needed, maxWrites) {
				t.Errorf("with %d writes needed: got %v after %d", needed, err, writes)
			}
		})
	}
}

func TestReadBackWaitsTwiceAsLongAsTheMergeTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mergeTakes = 400 * time.Millisecond
		var ended time.Time
		var calls int
		err := UntilKept(t.Context(), func(context.Context) (bool, error) {
			if pause := time.Since(ended); calls > 0 && (pause < 2*mergeTakes || pause > 3*mergeTakes) {
				t.Errorf("paused for %s after write %d", pause, calls)
			}
			<-time.After(mergeTakes) // The clock of synctest is fake, so this takes no time.
			ended = time.Now()
			calls++
			return calls < 3, nil
		})
		if err != nil || calls != 3 {
			t.Errorf("got %v after %d calls", err, calls)
		}
	})
}
