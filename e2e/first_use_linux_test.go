package e2e

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/irsad/irsad/e2e/lab"
)

func TestDryRunsChangeNothing(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	key, next := s.withKey(), theLab.NewECKey()
	previews := func(says string, args ...string) {
		t.Helper()
		s.TakeCalls()
		s.irsad(append(args, "--dry-run")...).succeeds(says)
		s.wroteNothing()
	}

	previews("to create", "apply")
	previews("+ role", "selftest")
	s.irsad("apply").succeeds()
	previews("+ role", "role", "create", "--for-irsad")
	previews("- key "+key.ID, "keys", "revoke", key.ID)
	previews(next.ID, "keys", "rotate", "--next", next.PublicFile)
	s.publishes(key.ID)

	s.rotate("--next", next.PublicFile)
	previews(next.ID, "keys", "rotate", "--abort")
	s.publishes(key.ID, next.ID)
	s.irsad("keys", "revoke", "absent", "--dry-run").fails("neither the ledger nor a source")
}

func TestIrsadsOwnRoleHasTheDaemonsPolicyAndNoMore(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	s.withKey()
	s.irsad("apply").succeeds()
	ofAWorkload := theLab.File("irsad.yaml", []byte("service-account: shop/api\nrole-arn: "+s.roleARN("shop.api")))
	s.irsad("role", "create", "--for-irsad", "--config", ofAWorkload).
		succeeds("--irsad-role " + s.roleARN("irsad.irsad") + " | helm upgrade").neverShows(ofAWorkload)
	contains(t, s.roleTrust("irsad.irsad"), "system:serviceaccount:irsad:irsad")

	stored := must(s.IAM.GetRolePolicy(s.Context(), &iam.GetRolePolicyInput{RoleName: new("irsad.irsad"), PolicyName: new("irsad")}))
	compact := func(document string) string { return string(must(json.Marshal(json.RawMessage(document)))) }
	equal(t, "the policy", compact(must(url.PathUnescape(*stored.PolicyDocument))),
		compact(s.irsad("render", "permissions", "--for", "daemon").succeeds().Stdout))

	s.another("--fleet", "--bucket", s.name).irsad("role", "create", "--for-irsad").fails("render permissions --for daemon")
}

// onTerminal runs a command line under a pseudo-terminal, at which typed is entered.
func (s *scenario) onTerminal(line, typed string, env ...string) outcome {
	script := `printf %s "$1" | script --quiet --return --command "$0" /dev/null`
	return outcome{lab.Run(append(lab.CommandEnv(s.env), env...), "sh", "-c", script, s.program+" "+line, typed), s.T}
}

func TestInitSuggestsABucketThatOnlyThisAccountCanHave(t *testing.T) {
	s := newScenario(t, append([]string{"script"}, moto...)...)
	file := filepath.Join(theLab.Dir(), "irsad.yaml")
	s.onTerminal("init --no-cluster --file "+file, "\n\n").succeeds()
	contains(t, string(read(file)), "\nbucket: oidc-"+s.ID+"-"+lab.Region+"-an\n")
	s.wroteNothing()
}

func TestOnlyATerminalGetsColours(t *testing.T) {
	needs(t, "script")
	s := offline(t)
	const line, yellow = "version --bucket b-1", "\x1b[33mWarning:"
	s.onTerminal(line, "", "TERM=xterm").succeeds(yellow)
	s.onTerminal(line, "", "TERM=xterm", "NO_COLOR=1").succeeds("Warning:").neverShows(yellow)
	s.env = append(s.env, "TERM=xterm")
	s.irsad(strings.Fields(line)...).succeeds("Warning:").neverShows(yellow)
}
