package policy

import (
	"fmt"
	"time"
)

// DenySessionsBefore returns, on one line, the policy that ends a role's sessions from before a moment.
func DenySessionsBefore(moment time.Time) string {
	return fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*","Condition":{"DateLessThan":{"aws:TokenIssueTime":%q}}}]}`,
		moment.UTC().Format(time.RFC3339))
}
