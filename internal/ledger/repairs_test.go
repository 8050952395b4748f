package ledger

import (
	"slices"
	"testing"
)

func TestOnlyARepairThatKeepsReturningIsReported(t *testing.T) {
	var repairs Repairs
	var repeated []string
	for pass := range 3 * rememberedPasses {
		made := []string{"often"}
		if pass%(rememberedPasses/2) == 0 {
			made = append(made, "now and then")
		}
		repairs, repeated = repairs.After(made)
		if slices.Contains(repeated, "often") != (pass+1 >= tooManyRepairs) || slices.Contains(repeated, "now and then") {
			t.Errorf("pass %d: got %q", pass, repeated)
		}
	}
	for range rememberedPasses {
		repairs, repeated = repairs.After(nil)
	}
	if len(repeated) > 0 {
		t.Errorf("after passes with no repair: got %q", repeated)
	}
}
