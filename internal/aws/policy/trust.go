// Package policy writes IAM policies: the trust policy of a role, and the
// permissions that irsad itself needs.
package policy

import (
	"encoding/json"
	"strings"
)

const languageVersion = "2012-10-17"

// A Subject is a ServiceAccount. Either part may hold the wildcards * and ?.
type Subject struct {
	Namespace, Name string
}

// Placeholder stands for the ServiceAccount that envsubst will fill in.
var Placeholder = Subject{Namespace: "${SERVICE_ACCOUNT_NAMESPACE}", Name: "${SERVICE_ACCOUNT_NAME}"}

func (s Subject) claim() string { return ServiceAccountPrefix + s.Namespace + ":" + s.Name }

// The order of fields is that of Cluster API's output.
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
	if strings.ContainsAny(subject.claim(), "*?") {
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
	statement := trustStatement{Effect: "Allow", Action: []string{Action}, Condition: checks}
	statement.Principal.Federated = []string{providerARN}
	return document([]trustStatement{statement})
}

func document[S trustStatement | grant](statements []S) []byte {
	data, err := json.MarshalIndent(struct {
		Version   string
		Statement []S
	}{languageVersion, statements}, "", "  ")
	if err != nil {
		panic(err) // strings and lists of strings always encode
	}
	return data
}
