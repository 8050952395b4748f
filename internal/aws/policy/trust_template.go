package policy

import (
	"encoding/json"
)

// A Subject is a ServiceAccount. Either part may hold the wildcards * and ?.
type Subject struct {
	Namespace, Name string
}

// Placeholder stands for the ServiceAccount that envsubst will fill in.
var Placeholder = Subject{Namespace: "${SERVICE_ACCOUNT_NAMESPACE}", Name: "${SERVICE_ACCOUNT_NAME}"}

func (s Subject) claim() string { return ServiceAccountPrefix + s.Namespace + ":" + s.Name }

// A trustStatement has its fields in the order of Cluster API's output.
type trustStatement struct {
	Principal struct{ Federated []string }
	Effect    string
	Action    []string
	Condition conditions
}

type conditions struct {
	StringEquals  claims `json:",omitempty"`
	StringLike    claims `json:",omitempty"`
	AnyStringLike claims `json:"ForAnyValue:StringLike,omitempty"`
}

// claims maps a condition key, which holds the issuer, to the values that pass.
type claims map[string][]string

// ClusterAPITrust returns, byte for byte, the template that Cluster API gives a
// managed cluster. It does not check the audience.
func ClusterAPITrust(providerARN string) []byte {
	return trustPolicy(providerARN, conditions{AnyStringLike: claims{conditionKey(providerARN, "sub"): {Placeholder.claim()}}})
}

// StrictTrust returns a policy that checks both subject and audience.
func StrictTrust(providerARN string, subject Subject, audiences []string) []byte {
	sub := conditionKey(providerARN, "sub")
	checks := conditions{StringEquals: claims{conditionKey(providerARN, "aud"): audiences}}
	// Under StringEquals a wildcard would match nothing.
	if HasWildcard(subject.claim()) {
		checks.StringLike = claims{sub: {subject.claim()}}
	} else {
		checks.StringEquals[sub] = []string{subject.claim()}
	}
	return trustPolicy(providerARN, checks)
}

func conditionKey(providerARN, claim string) string {
	return IssuerName(providerARN) + ":" + claim
}

func trustPolicy(providerARN string, checks conditions) []byte {
	statement := trustStatement{Effect: Allow, Action: []string{AssumeRoleAction}, Condition: checks}
	statement.Principal.Federated = []string{providerARN}
	return indentedDocument([]trustStatement{statement})
}

func indentedDocument[S trustStatement | allowStatement](statements []S) []byte {
	data, err := json.MarshalIndent(struct {
		Version   string
		Statement []S
	}{LanguageVersion, statements}, "", "  ")
	if err != nil {
		panic(err) // Strings and lists of strings always encode.
	}
	return data
}
