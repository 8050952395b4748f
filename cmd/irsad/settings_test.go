package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
)

var flagInHelp = regexp.MustCompile(`(?m)^  (-\w, |    )--[a-z0-9-]+`)

func TestHelpListsTheCommonSettingsAndSaysWhereTheRestAre(t *testing.T) {
	isolate(t)
	common, _, _ := irsad(t, "keys revoke --help")
	all, _, _ := irsad(t, "keys revoke --help-all")
	if n := len(flagInHelp.FindAllString(common, -1)); n < 10 || n > 20 {
		t.Errorf("want 10 to 20 flags, got %d:\n%s", n, common)
	}
	checkText(t, common, []string{"--yes", "--config", "--bucket", "--help-all lists the rest"}, []string{"--s3-endpoint"})
	checkText(t, all, []string{"--yes", "--config", "--bucket", "\nHosting:\n", "--s3-endpoint"}, []string{"--interval", "--configmap"})
}

func TestEachCommandNamesOnlySettingsThatExist(t *testing.T) {
	root := newRootCommand(io.Discard)
	readsNone := regexp.MustCompile(`^(version|keys generate|completion .*)$`)
	for _, cmd := range commandsBelow(root) {
		use := settingsOf(cmd)
		if use.readsAny() == readsNone.MatchString(nameOf(cmd)) {
			t.Errorf("%s: settingsOf is wrong on whether it reads settings", nameOf(cmd))
		}
		for name := range strings.FieldsSeq(use.common + " " + use.others + " " + use.ignored) {
			if root.PersistentFlags().Lookup(name) == nil {
				t.Errorf("%s: there is no setting %s", nameOf(cmd), name)
			}
		}
	}
}

func TestOnlyAFlagWithNoEffectGetsAWarning(t *testing.T) {
	isolate(t)
	t.Setenv("IRSAD_METRICS_LISTEN", ":9090")
	const discovery = "render discovery --issuer-url https://example.com"
	for line, want := range map[string]string{
		discovery:                     "",
		discovery + " --interval 1m":  "Warning: --interval has no effect on `irsad render discovery`\n",
		discovery + " --no-configmap": "Warning: --no-configmap has no effect on `irsad render discovery`\n",
		"version --bucket b-1":        "Warning: --bucket has no effect on `irsad version`\n",
	} {
		if stdout, stderr, code := irsad(t, line); code != 0 || stdout == "" || stderr != want {
			t.Errorf("%s: want %q, got exit status %d and %q", line, want, code, stderr)
		}
	}
}

func TestAConfigFileThatIsNotReadIsNamed(t *testing.T) {
	isolate(t)
	const hint = "pass --config irsad.yaml"
	_, stderr, _ := irsad(t, "render discovery")
	checkText(t, stderr, []string{"no issuer is set"}, []string{hint})

	if err := os.WriteFile("irsad.yaml", []byte("issuer-url: https://example.com\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	checkRefused(t, []example{{"render discovery", hint}, {"apply", hint}})
	for _, line := range []string{"render discovery --config irsad.yaml", "render discovery --issuer-url https://a.example.com"} {
		if _, stderr, code := irsad(t, line); code != 0 || stderr != "" {
			t.Errorf("%s: got exit status %d and %q", line, code, stderr)
		}
	}
}

func TestDryRunsWriteNoFile(t *testing.T) {
	isolate(t)
	const initLine = "init --no-cluster --bucket b-1 --region eu-west-1"
	for line, says := range map[string]string{"keys generate": "+ file sa.key", initLine: "      bucket: b-1\n"} {
		stdout, _, _ := irsad(t, line, "--dry-run")
		checkText(t, stdout, []string{says}, nil)
	}
	if files, err := os.ReadDir("."); len(files) > 0 || err != nil {
		t.Fatalf("the dry runs left %v, %v", files, err)
	}
	irsad(t, "keys generate")
	irsad(t, initLine)
	checkRefused(t, []example{{"keys generate --dry-run", "sa.key exists"}, {initLine + " --dry-run", "irsad.yaml exists"}})
}

func TestInitsPlanFitsTheHosting(t *testing.T) {
	for flags, test := range map[string]struct{ says, omits []string }{
		"--bucket b-1 --region eu-west-1 --no-cluster": {
			[]string{"irsad apply --config irsad.yaml", "--for-irsad", "--irsad-role ROLE_ARN | helm", "--policy-arn"}, []string{"irsad run"},
		},
		"--bucket b-1 --region eu-west-1 --no-cluster --key /sa.pub": {
			[]string{"irsad run --config irsad.yaml", "--no-issuer | helm", "--policy-arn"}, []string{"--for-irsad"},
		},
		// With --config, `role create` would take the file's role for irsad's own, or for another workload's.
		"--bucket b-1 --region eu-west-1 --no-cluster --role-arn arn:aws:iam::111122223333:role/a": {
			[]string{"irsad role create --region=eu-west-1 --bucket=b-1 --service-account"}, []string{"--config", "--no-cluster="},
		},
		"--issuer-url https://example.com --no-cluster": {[]string{"--no-issuer | helm"}, []string{"--for-irsad", "irsad run"}},
	} {
		isolate(t)
		stdout, stderr, _ := irsad(t, "init "+flags)
		checkText(t, stdout+stderr, test.says, test.omits)
		_, commands, _ := strings.Cut(stdout, "Next:")
		for _, args := range commandLines(strings.ReplaceAll(commands, "--policy-arn ARN", "")) {
			if err := checkMention(args); err != nil {
				t.Errorf("irsad %q: %v", args, err)
			}
		}
	}
}

func TestInitsFileNamesTheIssuerOnceThatIsKnown(t *testing.T) {
	isolate(t)
	const initLine = "init --dry-run --no-cluster --bucket b-1 --region eu-west-1"
	stdout, _, _ := irsad(t, initLine)
	checkText(t, stdout, []string{"# The issuer is https://b-1.s3.eu-west-1.amazonaws.com\n"}, nil)
	stdout, _, _ = irsad(t, initLine+" --cloudfront")
	checkText(t, stdout, []string{"# CloudFront assigns"}, []string{"cloudfront.net"})
}
