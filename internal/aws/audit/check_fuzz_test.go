package audit

import "testing"

func FuzzCheck(f *testing.F) {
	f.Add("StringLike", "SA:shop:*")
	f.Add("StringEquals", "sÿstem:?")
	f.Fuzz(func(t *testing.T, operator, subject string) {
		report := check(clusterWith(allow(`"` + operator + `":{"ISS:sub":"` + subject + `"}`)))
		for _, a := range report.Access {
			if a.ServiceAccount == "*/*" && a.CanAssume == "yes" && !report.Reaches(Warn) {
				t.Error("an open role has no finding")
			}
		}
	})
}
