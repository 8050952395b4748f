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

// commandsBelow returns every command that has none below it, as --help lists them.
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
	// emptyServer is the URL of one that has nothing to show.
	emptyServer = sync.OnceValue(func() string {
		return "https://" + theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.NotFoundHandler())
	})
)

// planted maps each piece that would give a secret away to the secret's name.
type planted map[string]string

// add covers the forms that bytes are printed in. Pieces are short, so that neither a line end nor a cut hides them all.
func (p planted) add(name string, secret []byte) {
	forms := []string{string(secret), hex.EncodeToString(secret), strings.Trim(fmt.Sprintf("%d", secret), "[]")}
	for shift := range 3 { // base64 depends on what comes before
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString(secret[shift:]))
		}
	}
	for _, form := range forms {
		for length := min(14, len(form)); len(form) >= length; form = form[length:] {
			p[form[:length]] = name
		}
	}
}

// addKey takes the private number alone, as the rest of an EC key's file is public.
func (p planted) addKey(name string, file []byte) {
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		der := block.Bytes
		if block.Type == "PRIVATE KEY" {
			der = privateDER(der)
		}
		if key, err := x509.ParseECPrivateKey(der); err == nil {
			p.add(name, must(key.Bytes()))
			return
		}
		if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
			p.add(name, slices.Concat(key.D.Bytes(), key.Primes[0].Bytes(), key.Primes[1].Bytes()))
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
		return must(x509.MarshalECPrivateKey(key)) // which names the curve
	}
	return wrapper.Key
}

func (p planted) newSecret(name string) string {
	secret := rand.Text()
	p.add(name, []byte(secret))
	return secret
}

// unplanted matches the secrets that irsad gets or makes by itself, and "PRIVATE KEY" in base64, as a Secret has it.
var unplanted = regexp.MustCompile(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}|PRIVATE KEY-----(\s|\\n)+[\w+/]{20}|"d": ?"[\w-]{20}|UklWQVRFIEtF|SVZBVEUgS0VZ|VkFURSBLRVkt`)

func (p planted) foundIn(text string) (names []string) {
	for piece, name := range p {
		if strings.Contains(text, piece) {
			names = append(names, name)
		}
	}
	if unplanted.MatchString(text) {
		names = append(names, "a token or key")
	}
	return slices.Compact(sorted(names...))
}

func (p planted) areNotIn(t *testing.T, where, text string) {
	t.Helper()
	if names := p.foundIn(text); len(names) > 0 {
		t.Errorf("%s has %q:\n%.3000s", where, names, text)
	}
}

// A vault is a scene with a secret in every place that takes one. It keeps all that irsad lets out.
type vault struct {
	*scene
	planted
	cluster *lab.Cluster
	// seen is by the kind of place, such as "logs".
	seen map[string]string
	ran  map[string]bool
}

func newVault(t *testing.T) *vault {
	t.Helper()
	v := &vault{scene: newScene(t, kubernetes...).inBucket(), planted: planted{}, seen: map[string]string{}, ran: map[string]bool{}}
	key := theLab.NewRSAKey()
	v.addKey("the signing key", key.PrivatePEM)
	v.add("the kubeconfig's token", []byte(lab.AdminToken))
	v.env = append(v.AnonymousEnv(), "IRSAD_LOG_LEVEL=debug", "AWS_ACCESS_KEY_ID="+lab.UserKey,
		"AWS_SECRET_ACCESS_KEY="+v.newSecret("the secret access key"), "AWS_SESSION_TOKEN="+v.newSecret("the session token"))
	v.cluster, _ = v.ownCluster(key)
	v.cluster.Call(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"default"}}`)
	v.with("--key", key.PrivateFile)
	return v
}

func (v *vault) do(command string, args ...string) outcome {
	o := v.irsad(append(strings.Fields(command), args...)...)
	v.ran[command] = true
	v.seen["output"] += o.Stdout + o.Stderr
	return o
}

// inBothForms is for a command that can be repeated.
func (v *vault) inBothForms(command string, args ...string) {
	v.Helper()
	v.do(command, args...).succeeds()
	v.do(command, append(args, "-o", "json")...).succeeds()
}

func (v *vault) stop(command string, d daemon) {
	v.ran[command] = true
	v.seen["metrics"] += d.get("/metrics").Body
	d.Stop()
	v.seen["logs"] += d.Output()
}

// collectWrites has every version of every object, and not just the last.
func (v *vault) collectWrites() {
	for _, call := range v.Calls() {
		v.seen["calls to AWS"] += call.Body
	}
	v.seen["Events"] += v.cluster.Call(http.MethodGet, "/api/v1/events", "").Body
	for _, resource := range []string{"configmaps", "serviceaccounts"} {
		v.seen["cluster objects"] += v.cluster.Call(http.MethodGet, "/api/v1/"+resource, "").Body
	}
}

func (v *vault) useEachRenderer() {
	binary := []string{"--binary-url", "https://example.com/irsad", "--binary-sha256", strings.Repeat("0", 64)}
	for command, args := range map[string][]string{
		"render jwks": nil, "render discovery": nil, "render trust-policy": nil, "render permissions": nil, "render admission-policy": nil,
		"render aws-config":       {"--role-arn", apiRole},
		"render apiserver-issuer": {"--bucket=", "--issuer-url", "https://api.example.com"},
		"render ignition":         binary, "render cloud-init": binary,
		"version": nil, "completion bash": nil, "completion fish": nil, "completion powershell": nil, "completion zsh": nil,
	} {
		v.do(command, args...).succeeds()
	}
}

func (v *vault) useTheDaemon(canary []string) {
	d := v.run(append(canary, "--interval", "300ms")...)
	d.awaitMetric(`irsad_check_success{check="exchange"} 1`)
	// Some of AWS's services answer a bad signature with the request that they expected.
	v.Intercept(func(call lab.Call, w http.ResponseWriter, r *http.Request) bool {
		call.Refuse(w, http.StatusForbidden, "SignatureDoesNotMatch", "The signature does not match.\n\nThe Canonical String for this request should have been\n'POST\n/\n\nx-amz-security-token:"+r.Header.Get("X-Amz-Security-Token")+"\n'")
		return true
	})
	d.awaitLog("SignatureDoesNotMatch")
	d.await("it has sent an Event", func() bool {
		return strings.Contains(v.cluster.Call(http.MethodGet, "/api/v1/events", "").Body, "SignatureDoesNotMatch")
	})
	v.do("status").fails("SignatureDoesNotMatch")
	v.Intercept(nil)
	v.stop("run", d)
}

func (v *vault) useTheServer() {
	server := v.another("--key", v.cluster.Key.PrivateFile, "--no-configmap", "--no-canary", "--no-iam")
	dir := server.serving(true)
	d := server.run().awaitUpToDate()
	v.addKey("irsad's own CA", read(filepath.Join(dir, "ca.pem")))
	v.seen["output"] += server.irsad("status", "-o", "json").succeeds("ca_certificate").Stdout
	v.seen["served documents"] += string(read(server.trustCAIn(dir))) + string(read(filepath.Join(dir, "ledger.json"))) +
		lab.Get(server.Web, server.issuer+"/keys.json").Body + lab.Get(server.Web, server.issuer+"/"+discoveryKey).Body
	v.stop("run", d)
}

func (v *vault) useTheWebhook() {
	certificate := labCertificate()
	v.addKey("the webhook's key", read(certificate[3]))
	process, url, metrics := startWebhook(v.T, v.cluster.Kubeconfig, append(certificate, "--log-level", "debug")...)
	d := daemon{Process: process, t: v.T, metrics: metrics}.awaitReady()
	review := `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","namespace":"default","operation":"CREATE","resource":{"version":"v1","resource":"pods"},
		"object":{"spec":{"containers":[{"name":"c","env":[{"name":"AWS_SECRET_ACCESS_KEY","value":"` + v.newSecret("a pod's secret") + `"}]}]}}}}`
	for _, body := range []string{review, strings.Replace(review, `"}]}]`, `"]}]`, 1), strings.Replace(review, `"env":[`, `"env":[1,`, 1)} {
		v.seen["answers to reviews"] += lab.Post(theLab.CA.Client(), url+"/mutate", body).Body
	}
	contains(v.T, v.seen["answers to reviews"], `"patch"`)
	v.stop("webhook", d)
}

func TestNoCommandLetsASecretOut(t *testing.T) {
	v := newVault(t)
	v.inBothForms("plan")
	v.inBothForms("apply")
	v.inBothForms("role create", "--service-account", "default/default")
	role, token := v.roleARN("default.default"), v.cluster.Token("default", "default", "sts.amazonaws.com")
	v.add("a token's signature", []byte(token[strings.LastIndex(token, ".")+1:]))
	canary := []string{"--canary-role-arn", role, "--canary-service-account", "default/default"}
	v.inBothForms("status", canary...)
	v.inBothForms("doctor", "--token-file", theLab.File("token", []byte(token)), "--role-arn", role)
	v.do("doctor", "--service-account", "default/default").fails("sts.exchange") // there is no webhook
	v.do("doctor", "--token-file", theLab.File("token", []byte(token)), "--role-arn", v.roleARN("absent")).fails("there is no role")
	for _, command := range []string{"keys list", "role list", "audit", "migrate"} {
		v.inBothForms(command)
	}
	file := initialPath()
	v.do("init", "--file", file).succeeds()
	v.seen["init's file"] = string(read(file))
	v.useEachRenderer()
	v.useTheDaemon(canary)
	v.useTheServer()
	v.useTheWebhook()

	next := theLab.Dir()
	kid := decode[struct{ Kid string }](t, v.do("keys generate", "--dir", next, "-o", "json").succeeds().Stdout).Kid
	v.addKey("the next key", read(filepath.Join(next, "sa.key")))
	v.inBothForms("keys rotate", "--next", filepath.Join(next, "sa.key"))
	v.do("keys revoke", "--yes", kid).succeeds()
	v.do("role delete", "default.default", "--yes").succeeds()
	v.collectWrites()
	v.do("destroy", "--yes").succeeds()
	v.collectWrites()

	equal(t, "the commands that were searched", slices.Sorted(maps.Keys(v.ran)), sorted(allCommands()...))
	for where, text := range v.seen {
		v.areNotIn(t, where, text)
	}

	// Had one of these been a secret, the search would have found it in each place.
	for where, text := range map[string]string{
		"output": v.name, "logs": v.name, "calls to AWS": v.name, "cluster objects": v.name, "init's file": v.name,
		"Events": "SignatureDoesNotMatch", "metrics": "irsad_build_info", "served documents": v.cluster.Key.ID, "answers to reviews": "admission.k8s.io",
	} {
		decoy := planted{}
		decoy.add("the decoy", []byte(text))
		equal(t, "found in "+where, decoy.foundIn(v.seen[where]), []string{"the decoy"})
	}
}

func TestTheSearchFindsALeakInEachForm(t *testing.T) {
	t.Parallel()
	for _, key := range []*lab.SigningKey{theLab.NewRSAKey(), theLab.NewECKey()} {
		p := planted{}
		p.addKey("key", key.PrivatePEM)
		block, _ := pem.Decode(key.PrivatePEM)
		for form, text := range map[string]string{
			"PEM": string(key.PrivatePEM), "DER": string(block.Bytes), "hex": hex.EncodeToString(block.Bytes), "%v": fmt.Sprintf("%d", block.Bytes),
			"base64url": base64.RawURLEncoding.EncodeToString(block.Bytes[1:]), "JSON": encode(string(key.PrivatePEM)),
		} {
			if !slices.Contains(p.foundIn("error: "+text), "key") {
				t.Errorf("the key was not found as %s", form)
			}
		}
		equal(t, "found in the public key", p.foundIn(string(key.PublicPEM)), nil)
		equal(t, "found in a Secret", p.foundIn(base64.StdEncoding.EncodeToString(key.PrivatePEM)), []string{"a token or key"})
		equal(t, "found in a token", p.foundIn(key.Sign(`{"sub":"anyone at all"}`)), []string{"a token or key"})
	}
}

func TestSecretInTheWrongPlaceIsNotShown(t *testing.T) {
	s, p, key := newScene(t, moto...).inBucket(), planted{}, theLab.NewECKey()
	p.addKey("the key", key.PrivatePEM)
	secret, token := p.newSecret("the secret"), key.Sign(`{"sub":"anyone at all"}`)
	refuses := func(says string, env []string, args ...string) {
		o := outcome{lab.Run(append(s.AnonymousEnv(), env...), binary, append(args, s.settings...)...), t}
		p.areNotIn(t, fmt.Sprintf("the output of %.30q", args), o.Stdout+o.Stderr)
		equal(t, fmt.Sprintf("the exit status of %.30q", args), o.Code, 1)
		contains(t, o.Stdout+o.Stderr, says)
	}

	for _, text := range []string{string(key.PrivatePEM), token, "Bearer " + token, base64.StdEncoding.EncodeToString(key.PrivatePEM)} {
		for _, line := range []string{"doctor", "plan --key", "plan --context", "role create --file", "role create a --policy-file", "render aws-config --credentials-request"} {
			refuses("not shown", nil, append(strings.Fields(line), text)...)
		}
		refuses("not shown", []string{"IRSAD_KUBECONFIG=" + text}, "plan")
	}

	kubeconfig := read(theLab.Kubeconfig(emptyServer(), "token: "+secret))
	for _, content := range [][]byte{key.PrivatePEM[:150], []byte(token), lab.CredentialsFile(secret), []byte("aws_secret_access_key: " + secret)} {
		file := theLab.File("secret", content)
		for _, line := range []string{"plan --no-cluster --key", "plan --config", "plan --kubeconfig", "role create --file", "role create a --policy-file", "render aws-config --credentials-request"} {
			refuses(file, nil, append(strings.Fields(line), file)...)
		}
	}

	// These are errors in which a library quotes what it could not read.
	printing := func(text string) string { return theLab.File("printed", []byte(text)) }
	twice := strings.Replace(string(kubeconfig), "users: [", "users: [{name: lab, user: {token: "+secret+"}}, ", 1)
	refuses(`duplicate name "lab"`, nil, "render", "jwks", "--kubeconfig", printing(twice))
	plugin := `exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: cat, args: [` + printing(`{"apiVersion":"a/v1","status":{"token":"`+secret+`"}}`) + "]}"
	refuses("plugin failed", nil, "render", "jwks", "--kubeconfig", theLab.Kubeconfig(emptyServer(), plugin))
	process := "[default]\ncredential_process = cat " + printing("Signed in.\n"+`{"Version":1,"SecretAccessKey":"`+secret+`"}`)
	refuses("credential_process", []string{"AWS_CONFIG_FILE=" + printing(process)}, "render", "trust-policy")

	withPassword := strings.Replace(emptyServer(), "//", "//me:"+secret+"@", 1)
	for _, flag := range []string{"--s3-endpoint", "--api-server", "--acme-directory", "--issuer-url", "--server"} {
		refuses("password", nil, "plan", flag, withPassword)
	}
	refuses("password", nil, "doctor", "--issuer-url", withPassword)
}
