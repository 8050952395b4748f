// Package model holds no product code. Its tests simulate whole issuers: several real irsad processes over an S3, an IAM and
// an API server in memory, with stalls, crashes and lost state, while a judge checks the invariants of docs/development/architecture.md.
//
// Start with TestModel in model_test.go. events_test.go has what can happen, and judge_test.go what must never.
package model
