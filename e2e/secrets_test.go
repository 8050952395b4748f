package e2e

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// commandsBelow returns every command that has no subcommands, as --help lists them.
func commandsBelow(path ...string) (commands []string) {
	_, list, isGroup := strings.Cut(lab.Run(theLab.Env(), binary, append(path, "--help")...).Stdout, "\nCommands:\n")
	if !isGroup {
		return []string{strings.Join(path, " ")}
	}
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		commands = append(commands, commandsBelow(append(slices.Clone(path), strings.Fields(line)[0])...)...)
	}
	return commands
}

var (
	allCommands = sync.OnceValue(func() []string { return commandsBelow() })
	// emptyServer returns the URL of a server that answers every request with 404.
	emptyServer = sync.OnceValue(func() string {
		return "https://" + theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.NotFoundHandler())
	})
)

// plantedSecrets maps each piece of text that would give a secret away to the secret's name.
type plantedSecrets map[string]string

// add adds a secret in each form that bytes are printed in. The pieces are short, so that neither a line break nor
// truncation hides them all.
func (secrets plantedSecrets) add(name string, secret []byte) {
	forms := []string{string(secret), hex.EncodeToString(secret), strings.Trim(fmt.Sprintf("%d", secret), "[]")}
	for offset := range 3 { // The base64 form depends on the bytes before the secret.
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString(secret[offset:]))
		}
	}
	for _, form := range forms {
		for length := min(14, len(form)); len(form) >= length; form = form[length:] {
			secrets[form[:length]] = name
		}
	}
}

// addKey adds only a key's private numbers, because the rest of an EC key's file is public.
func (secrets plantedSecrets) addKey(name string, file []byte) {
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		der := block.Bytes
		if block.Type == "PRIVATE KEY" {
			der = privateDER(der)
		}
		if key, err := x509.ParseECPrivateKey(der); err == nil {
			secrets.add(name, must(key.Bytes()))
			return
		}
		if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
			secrets.add(name, slices.Concat(key.D.Bytes(), key.Primes[0].Bytes(), key.Primes[1].Bytes()))
			return
		}
	}
	panic(name + " has no private key")
}

// privateDER takes a key out of PKCS #8.
func privateDER(der []byte) []byte {
	var wrapper struct {
		Version   int
		Algorithm asn1.RawValue
		Key       []byte
	}
	must(asn1.Unmarshal(der, &wrapper))
	if key, isEC := must(x509.ParsePKCS8PrivateKey(der)).(*ecdsa.PrivateKey); isEC {
		return must(x509.MarshalECPrivateKey(key)) // This form names the curve.
	}
	return wrapper.Key
}

func (secrets plantedSecrets) newSecret(name string) string {
	secret := rand.Text()
	secrets.add(name, []byte(secret))
	return secret
}

// anySecret matches the secrets that irsad gets or makes by itself, and "PRIVATE KEY" in base64, as a Secret has it.
var anySecret = regexp.MustCompile(
	`eyJ[\w-]{8,}\.eyJ[\w-]{8,}|PRIVATE KEY-----(\s|\\n)+[\w+/]{20}|"d": ?"[\w-]{20}|UklWQVRFIEtF|SVZBVEUgS0VZ|VkFURSBLRVkt`)

func (secrets plantedSecrets) foundIn(text string) (names []string) {
	for piece, name := range secrets {
		if strings.Contains(text, piece) {
			names = append(names, name)
		}
	}
	if anySecret.MatchString(text) {
		names = append(names, "a token or key")
	}
	return slices.Compact(sorted(names...))
}

func (secrets plantedSecrets) areNotIn(t *testing.T, where, text string) {
	t.Helper()
	if names := secrets.foundIn(text); len(names) > 0 {
		t.Errorf("%s has %q:\n%.3000s", where, names, text)
	}
}

// A leakSearch is a scenario with a secret in every place that takes one. It collects everything that irsad prints, serves or writes.
type leakSearch struct {
	*scenario
	plantedSecrets
	cluster *lab.Cluster
	// seen holds the collected text by the kind of place, such as "logs".
	seen map[string]string
	ran  map[string]bool
}

func newLeakSearch(t *testing.T) *leakSearch {
	t.Helper()
	search := &leakSearch{
		scenario: newScenario(t, kubernetes...).inBucket(), plantedSecrets: plantedSecrets{}, seen: map[string]string{}, ran: map[string]bool{},
	}
	key := theLab.NewRSAKey()
	search.addKey("the signing key", key.PrivatePEM)
	search.add("the kubeconfig's token", []byte(lab.AdminToken))
	search.env = append(search.AnonymousEnv(), "IRSAD_LOG_LEVEL=debug", "AWS_ACCESS_KEY_ID="+lab.UserKey,
		"AWS_SECRET_ACCESS_KEY="+search.newSecret("the secret access key"), "AWS_SESSION_TOKEN="+search.newSecret("the session token"))
	search.cluster, _ = search.ownCluster(key)
	search.cluster.Call(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"default"}}`)
	search.with("--key", key.PrivateFile)
	return search
}

func (search *leakSearch) do(command string, args ...string) outcome {
	o := search.irsad(append(strings.Fields(command), args...)...)
	search.ran[command] = true
	search.seen["output"] += o.Stdout + o.Stderr
	return o
}

// inBothForms runs a command with text output and then with JSON output, so the command must be repeatable.
func (search *leakSearch) inBothForms(command string, args ...string) {
	search.Helper()
	search.do(command, args...).succeeds()
	search.do(command, append(args, "-o", "json")...).succeeds()
}

func (search *leakSearch) stop(command string, d daemon) {
	search.ran[command] = true
	search.seen["metrics"] += d.get("/metrics").Body
	d.Stop()
	search.seen["logs"] += d.Output()
}

// collectWrites collects the body of every call to AWS, and so every version of every object, and the cluster's objects.
func (search *leakSearch) collectWrites() {
	for _, call := range search.TakeCalls() {
		search.seen["calls to AWS"] += call.Body
	}
	search.seen["Events"] += search.cluster.Call(http.MethodGet, "/api/v1/events", "").Body
	for _, resource := range []string{"configmaps", "serviceaccounts"} {
		search.seen["cluster objects"] += search.cluster.Call(http.MethodGet, "/api/v1/"+resource, "").Body
	}
}

func (search *leakSearch) useEachRenderer() {
	binary := []string{"--binary-url", "https://example.com/irsad", "--binary-sha256", strings.Repeat("0", 64)}
	for command, args := range map[string][]string{
		"render jwks": nil, "render discovery": nil, "render trust-policy": nil, "render permissions": nil, "render admission-policy": nil,
		"render aws-config":       {"--role-arn", apiRole},
		"render apiserver-issuer": {"--bucket=", "--issuer-url", "https://api.example.com"},
		"render ignition":         binary, "render cloud-init": binary, "render ecr-credential-provider": nil, "render helm-values": nil,
		"version": nil, "completion bash": nil, "completion fish": nil, "completion powershell": nil, "completion zsh": nil,
	} {
		search.do(command, args...).succeeds()
	}

	filtered := search.filter(plainClass+"\n---\n"+controlPlaneTemplate("format: ignition"), "--region", lab.Region).succeeds()
	search.ran["render cluster-api"] = true
	search.seen["output"] += filtered.Stdout + filtered.Stderr
}

func (search *leakSearch) useTheDaemon(canary []string) {
	d := search.startDaemon(append(canary, "--interval", "300ms")...)
	d.awaitMetric(`irsad_check_success{check="exchange"} 1`)
	// Some of AWS's services answer a bad signature with the request that they expected.
	search.Intercept(func(call lab.Call, w http.ResponseWriter, r *http.Request) bool {
		call.Refuse(w, http.StatusForbidden, "SignatureDoesNotMatch",
			"The signature does not match.\n\nThe Canonical String for this request should have been\n'POST\n/\n\nx-amz-security-token:"+
				r.Header.Get("X-Amz-Security-Token")+"\n'")
		return true
	})
	d.awaitLog("SignatureDoesNotMatch")
	d.await("it has sent an Event", func() bool {
		return strings.Contains(search.cluster.Call(http.MethodGet, "/api/v1/events", "").Body, "SignatureDoesNotMatch")
	})
	search.do("status").fails("SignatureDoesNotMatch")
	search.Intercept(nil)
	search.stop("run", d)
}

func (search *leakSearch) useTheServer() {
	server := search.another("--key", search.cluster.Key.PrivateFile, "--no-configmap", "--no-canary", "--no-iam")
	dir := server.serving(true)
	d := server.startDaemon().awaitUpToDate()
	search.addKey("irsad's own CA", read(filepath.Join(dir, "ca.pem")))
	search.seen["output"] += server.irsad("status", "-o", "json").succeeds("ca_certificate").Stdout
	search.seen["served documents"] += string(read(server.trustCAIn(dir))) + string(read(filepath.Join(dir, "ledger.json"))) +
		lab.Get(server.Web, server.issuer+"/keys.json").Body + lab.Get(server.Web, server.issuer+"/"+discoveryKey).Body
	search.stop("run", d)
}

func (search *leakSearch) useTheWebhook() {
	certificate := labCertificate()
	search.addKey("the webhook's key", read(certificate[3]))
	process, url, metrics := startWebhook(search.T, search.cluster.Kubeconfig, append(certificate, "--log-level", "debug")...)
	d := daemon{Process: process, t: search.T, metrics: metrics}.awaitReady()
	review := `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",
		"request":{"uid":"u","namespace":"default","operation":"CREATE","resource":{"version":"v1","resource":"pods"},
		"object":{"spec":{"containers":[{"name":"c","env":[{"name":"AWS_SECRET_ACCESS_KEY","value":"` +
		search.newSecret("a pod's secret") + `"}]}]}}}}`
	for _, body := range []string{review, strings.Replace(review, `"}]}]`, `"]}]`, 1), strings.Replace(review, `"env":[`, `"env":[1,`, 1)} {
		search.seen["answers to reviews"] += lab.Post(theLab.CA.Client(), url+"/mutate", body).Body
	}
	contains(search.T, search.seen["answers to reviews"], `"patch"`)
	search.stop("webhook", d)
}

func TestNoCommandLetsASecretOut(t *testing.T) {
	search := newLeakSearch(t)
	search.inBothForms("plan")
	search.inBothForms("apply")
	search.inBothForms("role create", "--service-account", "default/default")
	role := search.roleARN("default.default")
	token := search.cluster.Token("default", "default", "sts.amazonaws.com")
	search.add("a token's signature", []byte(token[strings.LastIndex(token, ".")+1:]))
	canary := []string{"--canary-role-arn", role, "--canary-service-account", "default/default"}
	search.inBothForms("status", canary...)
	search.inBothForms("doctor", "--token-file", theLab.File("token", []byte(token)), "--role-arn", role)
	search.do("doctor", "--service-account", "default/default").fails("sts.exchange") // It fails because there is no webhook.
	search.do("doctor", "--token-file", theLab.File("token", []byte(token)), "--role-arn", search.roleARN("absent")).fails("there is no role")
	for _, command := range []string{"keys list", "role list", "audit", "migrate"} {
		search.inBothForms(command)
	}
	search.inBothForms("audit", "--static-keys")
	folder := newRolesFolder(t, "{name: from-folder, service-account: default/other, role-only: true}")
	search.inBothForms("role check", folder)
	search.inBothForms("role apply", folder, "--plan")
	file := newConfigPath()
	search.do("init", "--file", file).succeeds()
	search.seen["init's file"] = string(read(file))
	search.do("selftest", "--yes", "-o", "json").succeeds()
	search.useEachRenderer()
	search.useTheDaemon(canary)
	search.useTheServer()
	search.useTheWebhook()

	next := theLab.Dir()
	kid := decode[struct{ Kid string }](t, search.do("keys generate", "--dir", next, "-o", "json").succeeds().Stdout).Kid
	search.addKey("the next key", read(filepath.Join(next, "sa.key")))
	search.inBothForms("keys rotate", "--next", filepath.Join(next, "sa.key"))
	search.do("keys revoke", "--yes", kid).succeeds()
	search.do("role delete", "default.default", "--yes").succeeds()
	search.collectWrites()
	search.do("destroy", "--yes").succeeds()
	search.collectWrites()

	equal(t, "the commands that were searched", slices.Sorted(maps.Keys(search.ran)), sorted(allCommands()...))
	for where, text := range search.seen {
		search.areNotIn(t, where, text)
	}

	// Had one of these been a secret, the search would have found it in each place.
	for where, text := range map[string]string{
		"output": search.name, "logs": search.name, "calls to AWS": search.name, "cluster objects": search.name, "init's file": search.name,
		"Events": "SignatureDoesNotMatch", "metrics": "irsad_build_info",
		"served documents": search.cluster.Key.ID, "answers to reviews": "admission.k8s.io",
	} {
		decoy := plantedSecrets{}
		decoy.add("the decoy", []byte(text))
		equal(t, "found in "+where, decoy.foundIn(search.seen[where]), []string{"the decoy"})
	}
}

func TestTheSearchFindsALeakInEachForm(t *testing.T) {
	t.Parallel()
	for _, key := range []*lab.SigningKey{theLab.NewRSAKey(), theLab.NewECKey()} {
		secrets := plantedSecrets{}
		secrets.addKey("key", key.PrivatePEM)
		block, _ := pem.Decode(key.PrivatePEM)
		for form, text := range map[string]string{
			"PEM": string(key.PrivatePEM), "DER": string(block.Bytes), "hex": hex.EncodeToString(block.Bytes), "%v": fmt.Sprintf("%d", block.Bytes),
			"base64url": base64.RawURLEncoding.EncodeToString(block.Bytes[1:]), "JSON": encode(string(key.PrivatePEM)),
		} {
			if !slices.Contains(secrets.foundIn("error: "+text), "key") {
				t.Errorf("the key was not found as %s", form)
			}
		}
		equal(t, "found in the public key", secrets.foundIn(string(key.PublicPEM)), nil)
		equal(t, "found in a Secret", secrets.foundIn(base64.StdEncoding.EncodeToString(key.PrivatePEM)), []string{"a token or key"})
		equal(t, "found in a token", secrets.foundIn(key.Sign(`{"sub":"anyone at all"}`)), []string{"a token or key"})
	}
}

func TestSecretInTheWrongPlaceIsNotShown(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	secrets := plantedSecrets{}
	key := theLab.NewECKey()
	secrets.addKey("the key", key.PrivatePEM)
	secret, token := secrets.newSecret("the secret"), key.Sign(`{"sub":"anyone at all"}`)
	refuses := func(says string, env []string, args ...string) {
		o := outcome{lab.Run(append(s.AnonymousEnv(), env...), binary, append(args, s.settings...)...), t}
		secrets.areNotIn(t, fmt.Sprintf("the output of %.30q", args), o.Stdout+o.Stderr)
		equal(t, fmt.Sprintf("the exit status of %.30q", args), o.Code, 1)
		contains(t, o.Stdout+o.Stderr, says)
	}

	for _, text := range []string{string(key.PrivatePEM), token, "Bearer " + token, base64.StdEncoding.EncodeToString(key.PrivatePEM)} {
		for _, line := range []string{
			"doctor", "plan --key", "plan --context", "role create --file", "role create a --policy-file", "render aws-config --credentials-request",
		} {
			refuses("not shown", nil, append(strings.Fields(line), text)...)
		}
		refuses("not shown", []string{"IRSAD_KUBECONFIG=" + text}, "plan")
	}

	kubeconfig := read(theLab.Kubeconfig(emptyServer(), "token: "+secret))
	for _, content := range [][]byte{
		key.PrivatePEM[:150], []byte(token), lab.CredentialsFile(secret), []byte("aws_secret_access_key: " + secret),
	} {
		file := theLab.File("secret", content)
		for _, line := range []string{
			"plan --no-cluster --key", "plan --config", "plan --kubeconfig", "role create --file",
			"role create a --policy-file", "render aws-config --credentials-request",
		} {
			refuses(file, nil, append(strings.Fields(line), file)...)
		}
	}

	// These are errors in which a library quotes what it could not read.
	printing := func(text string) string { return theLab.File("printed", []byte(text)) }
	twice := strings.Replace(string(kubeconfig), "users: [", "users: [{name: lab, user: {token: "+secret+"}}, ", 1)
	refuses(`duplicate name "lab"`, nil, "render", "jwks", "--kubeconfig", printing(twice))
	plugin := `exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: cat, args: [` +
		printing(`{"apiVersion":"a/v1","status":{"token":"`+secret+`"}}`) + "]}"
	refuses("plugin failed", nil, "render", "jwks", "--kubeconfig", theLab.Kubeconfig(emptyServer(), plugin))
	process := "[default]\ncredential_process = cat " + printing("Signed in.\n"+`{"Version":1,"SecretAccessKey":"`+secret+`"}`)
	refuses("credential_process", []string{"AWS_CONFIG_FILE=" + printing(process)}, "render", "trust-policy")

	withPassword := strings.Replace(emptyServer(), "//", "//me:"+secret+"@", 1)
	for _, flag := range []string{"--s3-endpoint", "--api-server", "--acme-directory", "--issuer-url", "--server"} {
		refuses("password", nil, "plan", flag, withPassword)
	}
	refuses("password", nil, "doctor", "--issuer-url", withPassword)
}
