package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

const awkwardName = `-it's "a" ${HOME} $(echo x); #`

// printedCommand matches a command up to the end of its line, or of the backquotes around it.
var printedCommand = regexp.MustCompile("(?m)\\b(kubectl|aws|irsad) (-|iam |plan |apply |render |migrate )[^`\n]*")

// printsCommandWith has sh split each command in the output, and checks that one of them gets all these words.
func (o outcome) printsCommandWith(words ...string) {
	o.t.Helper()
	var commands [][]string
	for _, command := range printedCommand.FindAllString(o.Stdout+o.Stderr, -1) {
		command, _, _ = strings.Cut(strings.TrimSuffix(command, `\`), " > ")
		command, _, _ = strings.Cut(command, " | ")
		commands = append(commands, strings.Split(lab.Run(theLab.Env(), "sh", "-fc", `printf '%s\0' `+command).Stdout, "\x00"))
	}
	if !slices.ContainsFunc(commands, func(command []string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(command, word) })
	}) {
		o.t.Errorf("no command gets %q; they are %q, in %s", words, commands, o.Result)
	}
}

func TestNamesStayTextInPrintedCommands(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	apiProxy := s.withCluster(sharedCluster())
	audience := `-a'b"c;#`
	kubeconfig := filepath.Join(theLab.Dir(), awkwardName)
	content := strings.NewReplacer("current-context: lab", "", "contexts: [{name: lab", "contexts: [{name: "+encode(awkwardName)).
		Replace(string(read(apiProxy.Kubeconfig)))
	equal(t, "writing the kubeconfig", os.WriteFile(kubeconfig, []byte(content), 0o600), nil)
	cluster := []string{"--kubeconfig=" + kubeconfig, "--context=" + awkwardName}
	profile := `-it's"${HOME}"`
	s.env = append(s.env, "AWS_SHARED_CREDENTIALS_FILE="+theLab.File("credentials",
		[]byte(strings.Replace(string(lab.CredentialsFile("s")), "default", profile, 1))))
	s.with(cluster...).with("--audience="+audience, "--aws-profile="+profile)

	file := filepath.Join(theLab.Dir(), awkwardName)
	s.irsad("init", "--file", file).succeeds().printsCommandWith("apply", "--config", file)
	s.another("--config", file).irsad("apply").succeeds()
	s.irsad("migrate", "--distro", "kubeadm", "--canary-service-account", s.createServiceAccount()).succeeds().
		printsCommandWith(append(cluster, "kubeadm-config")...)
	s.irsad("role", "create", "--service-account", "absent/a").fails().printsCommandWith(append(cluster, "namespace", "absent")...)
	s.irsad("doctor", "--service-account", s.name+"/absent").fails().printsCommandWith(append(cluster, "serviceaccount", "absent")...)

	key := sharedCluster().Key
	diagnose := func(audience, role string) outcome {
		return s.irsad("doctor", "--role-arn", s.roleARN(role),
			"--token-file", theLab.File("token", []byte(s.signToken(key, "a/a", audience)))).fails()
	}
	diagnose(awkwardName, "a").printsCommandWith("--client-id="+awkwardName, "--profile="+profile)
	diagnose(audience, "it's${HOME}/-a").printsCommandWith("--role-name=-a", "/it's${HOME}/")
	s.roleByHand("-a", `{"Effect":"Allow","Action":"sts:AssumeRoleWithWebIdentity","Principal":{"Federated":"`+s.ProviderARN(s.issuer)+
		`"},"Condition":{"Bool":{"aws:SecureTransport":"true"},"StringEquals":{"`+
		strings.TrimPrefix(s.issuer, "https://")+`:sub":"${aws:userid}"}}}`)
	s.irsad("audit").printsCommandWith("get-role", "--role-name=-a")

	for _, name := range []string{"a\nb", "a\tb", "a\x1b[2Jb"} {
		s.irsad("migrate", "--context", name).fails("--context: ").neverSays("kubectl")
	}
}

// createServiceAccount makes a ServiceAccount in the scenario's namespace of the shared cluster.
func (s *scenario) createServiceAccount() string {
	sharedCluster().Call(http.MethodPost, "/api/v1/namespaces/"+s.name+"/serviceaccounts", `{"metadata":{"name":"a"}}`)
	return s.name + "/a"
}
