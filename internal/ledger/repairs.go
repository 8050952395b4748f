package ledger

import "slices"

// Repairs lists what each of a process's latest passes had to repair, oldest pass first. It is kept in memory only.
// A repair that is needed again and again shows that something else keeps undoing it, which only a person can stop.
type Repairs [][]string

const (
	rememberedPasses = 10
	// tooManyRepairs is how often one repair must be made within the remembered passes to be reported.
	tooManyRepairs = 3
)

// After adds the repairs of one more pass. It also returns the repairs that have now been needed too often.
func (r Repairs) After(repairs []string) (_ Repairs, repeated []string) {
	oldestKept := max(0, len(r)-rememberedPasses+1)
	r = append(slices.Clone(r[oldestKept:]), repairs)
	counts := map[string]int{}
	for _, repair := range slices.Concat(r...) {
		counts[repair]++
		if counts[repair] == tooManyRepairs {
			repeated = append(repeated, repair)
		}
	}
	return r, repeated
}
