package policy

import (
	"reflect"
	"testing"
)

func FuzzParse(f *testing.F) {
	request := Request{ProviderARN: "arn:aws:iam::111122223333:oidc-provider/a.example", Subject: "system:serviceaccount:a:b", Audience: "sts"}
	const allow = `{"Effect":"Allow","Principal":{"Federated":"arn:aws:iam::111122223333:oidc-provider/a.example"},"Action":"sts:*"`
	f.Add(`{"Statement":` + allow + `,"Condition":{"StringLike":{"a.example:sub":["system:*:a:?",1]},"Null":{"a.example:aud":false}}}}`)
	f.Add(`{"Version":"2012-10-17","Statement":[` + allow + `},{"Effect":"Deny","NotAction":"a","Principal":"*"}]}`)
	denial, _ := Parse(`{"Statement":{"Effect":"Deny","Action":"*","Principal":{"Federated":"` + request.ProviderARN + `"}}}`)
	f.Fuzz(func(t *testing.T, document string) {
		policy, err := Parse(document)
		if err != nil {
			return
		}
		for _, s := range policy.Statements {
			if again := parseStatement(s.Raw); !reflect.DeepEqual(again, s) {
				t.Fatalf("%s would be kept as %+v", s.Raw, again)
			}
		}
		if decision := policy.Evaluate(request); (decision.Verdict == Yes) != (decision.Why == "") {
			t.Fatalf("the decision is %+v", decision)
		}
		policy.Statements = append(policy.Statements, denial.Statements...)
		if policy.Evaluate(request).Verdict != No {
			t.Fatal("an explicit Deny did not decide")
		}
	})
}
