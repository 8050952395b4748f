package rewrite

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestMergeIsRepeatedUntilItIsKeptOrHopeless(t *testing.T) {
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
