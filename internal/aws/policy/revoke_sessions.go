package policy

import (
	"fmt"
	"time"
)

// DenySessionsBefore returns, on one line, the policy that revokes the sessions of a role that began before a moment.
func DenySessionsBefore(moment time.Time) string {
	const format = `{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*",` +
		`"Condition":{"DateLessThan":{"aws:TokenIssueTime":%q}}}]}`
	return fmt.Sprintf(format, moment.UTC().Format(time.RFC3339))
}
