package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	handMadeIssuer = "https://oidc.example.com/c1"
	discoveryPath  = "/c1/.well-known/openid-configuration"
	jwksPath       = "/c1/openid/v1/jwks"
)

var withDoctor = append([]string{"moto_server", "aws"}, admitting...)

// clinic signs as handMadeIssuer. A webhook, under a name that doctor does not know, serves the namespaces labelled for it.
var clinic = sync.OnceValue(func() *lab.Cluster {
	cluster, files, address := theLab.NewCluster(theLab.NewECKey(), handMadeIssuer, lab.DefaultIssuer), labCertificate(), lab.FreeAddress()
	_, port, _ := strings.Cut(address, ":")
	theLab.Start(theLab.Env(), binary, slices.Concat([]string{"webhook", "--kubeconfig", cluster.Kubeconfig, "--bind-address=127.0.0.1", "--port", port, "--metrics-port=0", "--no-scan"}, files, inEuropeBy)...)
	cluster.MustKubectl("create", "-f", theLab.File("hook.json", fmt.Appendf(nil, `{"apiVersion":"admissionregistration.k8s.io/v1","kind":"MutatingWebhookConfiguration","metadata":{"name":"clinic"},
	"webhooks":[{"name":"clinic.example.com","clientConfig":{"url":"https://%s/mutate","caBundle":%s},"sideEffects":"None","admissionReviewVersions":["v1"],"failurePolicy":"Ignore",
	"namespaceSelector":{"matchLabels":{"served":"true"}},"rules":[{"apiGroups":[""],"apiVersions":["v1"],"operations":["CREATE"],"resources":["pods"]}]}]}`, address, encode(read(theLab.CA.File)))))
	return cluster
})

// A patient is a set-up made by hand, as a guide would have it: irsad has published and registered nothing.
type patient struct {
	*scene
	space *space
	role  string
	// subject is doctor's. token, if set, is what a workload would send to STS.
	subject []string
	token   func() string

	mu    sync.Mutex
	pages map[string]http.HandlerFunc
}

func newPatient(t *testing.T) *patient {
	t.Helper()
	p := &patient{scene: newScene(t, withDoctor...), pages: map[string]http.HandlerFunc{}}
	p.issuer, p.role, p.space = handMadeIssuer, "arn:aws:iam::"+p.ID+":role/api", newSpace(t, clinic())
	p.env = append(p.env, "KUBECONFIG="+p.space.door.Kubeconfig)
	p.subject = []string{"--service-account", p.space.name + "/api"}
	p.token = func() string { return p.tokenFor("sts.amazonaws.com") }
	p.page(discoveryPath, p.discovery())
	p.page(jwksPath, clinic().Call(http.MethodGet, "/openid/v1/jwks", "").Body)
	p.host(theLab.CA.Issue("oidc.example.com"))
	p.register(p.issuer, "sts.amazonaws.com", strings.Repeat("9e", 20))
	must(p.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: new("api"), AssumeRolePolicyDocument: new(p.policy(`ALLOW,"Condition":{"StringEquals":{SUB:"SELF"}}`))}))
	p.annotate("eks.amazonaws.com/role-arn: " + p.role)
	p.label("served: 'true'")
	p.space.awaitRole("api", p.role)
	return p
}

func (p *patient) tokenFor(audience string) string {
	return p.space.cluster.Token(p.space.name, "api", audience)
}

func (p *patient) annotate(annotations string) { p.space.annotate("api", annotations) }

func (p *patient) label(labels string) {
	p.space.must(http.MethodPatch, "/api/v1/namespaces/"+p.space.name, "metadata: {labels: {"+labels+"}}")
}

func (p *patient) unserve() {
	p.label("served: null")
	p.space.awaitRole("api", "")
}

// discovery takes pairs of old and new text.
func (p *patient) discovery(edits ...string) string {
	return strings.NewReplacer(edits...).Replace(`{"issuer":"` + p.issuer + `","jwks_uri":"https://oidc.example.com` + jwksPath + `","response_types_supported":["id_token"],
	"subject_types_supported":["public"],"id_token_signing_alg_values_supported":["RS256","ES256"],"claims_supported":["sub","iss"]}`)
}

func (p *patient) handle(path string, handler http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages[path] = handler
}

func (p *patient) answer(path string, status int, body string) {
	p.handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func (p *patient) page(path, body string) { p.answer(path, http.StatusOK, body) }

func (p *patient) serve(chain tls.Certificate) string {
	return theLab.Serve(&chain, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		handler := p.pages[r.URL.Path]
		p.mu.Unlock()
		if handler == nil {
			handler = http.NotFound
		}
		handler(w, r)
	}))
}

func (p *patient) host(chain tls.Certificate) { p.Route("oidc.example.com", p.serve(chain)) }

func (p *patient) register(url, audience, thumbprint string) {
	must(p.IAM.CreateOpenIDConnectProvider(p.Context(), &iam.CreateOpenIDConnectProviderInput{Url: &url, ClientIDList: []string{audience}, ThumbprintList: []string{thumbprint}}))
}

func (p *patient) policy(statements ...string) string {
	principal := `"Principal":{"Federated":"` + p.ProviderARN(p.issuer) + `"},"Action":"sts:AssumeRoleWithWebIdentity"`
	return strings.NewReplacer(
		"ALLOW", `"Effect":"Allow",`+principal, "DENY", `"Effect":"Deny",`+principal, "PROVIDER", p.ProviderARN(p.issuer),
		"SUB", `"`+strings.TrimPrefix(p.issuer, "https://")+`:sub"`, "SELF", "system:serviceaccount:"+p.space.name+":api",
	).Replace(`{"Version":"2012-10-17","Statement":[{` + strings.Join(statements, "},{") + `}]}`)
}

func (p *patient) trusts(statements ...string) {
	must(p.IAM.UpdateAssumeRolePolicy(p.Context(), &iam.UpdateAssumeRolePolicyInput{RoleName: new("api"), PolicyDocument: new(p.policy(statements...))}))
}

// holds makes a token the subject.
func (p *patient) holds(token string) {
	p.subject, p.token = []string{"--token-file", theLab.File("token", []byte("\ufeff"+token+"\r\n")), "--role-arn", p.role}, func() string { return token }
}

// forged is a real token's claims, edited and signed again.
func (p *patient) forged(pattern, replacement string) string {
	return clinic().Key.Sign(regexp.MustCompile(pattern).ReplaceAllString(lab.Claims(p.token()), replacement))
}

// runs makes a pod the subject.
func (p *patient) runs(metadata, container, spec string) {
	p.space.create(fmt.Sprintf("metadata: {name: p, %s}\nspec: {serviceAccountName: api, containers: [{name: app, image: i, %s}], %s}", metadata, container, spec))
	p.subject = []string{"--pod", p.space.name + "/p"}
}

const ownVolume = "{name: token, projected: {sources: [{serviceAccountToken: {audience: %s, path: token}}]}}"

// operates makes the subject a pod with a config file, in a namespace that no webhook serves.
func (p *patient) operates(file, key, mountPath, audience string) {
	p.unserve()
	p.annotate("eks.amazonaws.com/role-arn: null")
	p.space.must(http.MethodPost, "secrets", fmt.Sprintf("{metadata: {name: aws}, stringData: {%s: %q}}", key, strings.ReplaceAll(file, "ROLE", p.role)))
	p.runs("", fmt.Sprintf("env: [{name: AWS_CONFIG_FILE, value: %s/config}], volumeMounts: [{name: token, mountPath: /var/run/secrets/aws}, {name: aws, mountPath: %[1]s}]", mountPath),
		"volumes: [{name: aws, secret: {secretName: aws}}, "+fmt.Sprintf(ownVolume, audience)+"]")
	p.token = func() string { return p.tokenFor(audience) }
}

const soundConfig = "# ours\r\n[default]\r\nregion=eu-west-1\r\nrole_arn = ROLE\r\nweb_identity_token_file = /run/secrets/aws/token\r\n"

type finding struct{ ID, Status, Detail, Fix string }

type diagnosis []finding

func (d diagnosis) with(status string) diagnosis {
	return slices.DeleteFunc(slices.Clone(d), func(f finding) bool { return f.Status != status })
}

func (d diagnosis) of(id string) finding {
	return d[slices.IndexFunc(d, func(f finding) bool { return f.ID == id })]
}

func (s *scene) doctor(args ...string) diagnosis {
	s.Helper()
	result := s.irsad(append([]string{"doctor", "-o", "json"}, args...)...)
	d := decode[struct{ Checks diagnosis }](s.T, result.Stdout+result.Stderr).Checks
	result.exits(min(1, len(d.with("fail")))).neverSays("eyJ")
	for _, f := range d {
		if f.Detail == "" || (f.Fix != "") != (f.Status == "fail" || f.Status == "warn") || strings.Contains(f.Detail+f.Fix, "%!") {
			s.Errorf("%+v", f)
		}
	}
	return d
}

func (s *scene) paste(fix string) {
	s.Helper()
	s.shell("PATH=" + filepath.Dir(binary) + ":$PATH\n" + fix)
}

func (p *patient) isHealthy() diagnosis {
	p.Helper()
	d := p.doctor(p.subject...)
	equal(p.T, "failures", d.with("fail"), nil)
	equal(p.T, "doctor's exchange", d.of("sts.exchange").Status, "pass")
	equal(p.T, "the stand-in's refusal", fmt.Sprint(p.exchange(p.STS, p.role, p.token())), "<nil>")
	return d
}

func TestDoctorNamesTheFirstBrokenLink(t *testing.T) {
	t.Parallel()
	for _, c := range ailments() {
		t.Run(c.name, func(t *testing.T) {
			p := newPatient(t)
			c.cause(p)
			p.Calls()
			p.space.door.Writes.Store(0)
			d := p.doctor(p.subject...)
			p.wroteNothing()
			equal(t, "writes to the cluster", p.space.door.Writes.Load(), 0)
			if len(d.with("fail")) == 0 {
				t.Fatalf("no check failed: %+v", d)
			}
			first := d.with("fail")[0]
			equal(t, "the first failure, "+first.Detail, first.ID, c.id)
			contains(t, first.Detail+"\n"+first.Fix, c.says)

			// STS never hears of a fault on the way from the ServiceAccount to the pod, or from this machine to the cluster.
			beforeSTS := strings.HasPrefix(c.id, "injection.") || strings.HasPrefix(c.id, "serviceaccount.") || c.id == "cluster.reachable"
			refusal := p.exchange(p.STS, p.role, p.token())
			if (refusal == nil) != beforeSTS || refusal != nil && d.of("sts.exchange").Status == "pass" {
				t.Errorf("the stand-in says %v, and doctor %+v", refusal, d.of("sts.exchange"))
			}
			if unicode.IsLower(rune(first.Fix[0])) {
				p.paste(first.Fix)
				if c.then != nil {
					c.then(p)
				}
				p.isHealthy()
			}
		})
	}
}

func TestDoctorFindsNoFaultInWhatWorks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, warns string
		setUp       func(p *patient)
	}{
		{"a ServiceAccount", "", func(*patient) {}},
		{"a pod", "", func(p *patient) { p.runs("", "", "") }},
		{"a token", "", func(p *patient) { p.holds(p.token()) }},
		{"a config file", "", func(p *patient) { p.operates(soundConfig, "config", "/etc/aws", "sts.amazonaws.com") }},
		{"a chained config file", "", func(p *patient) {
			p.operates("[default]\nrole_arn=arn:aws:iam::444455556666:role/far\nsource_profile=web\nregion=eu-west-1\n"+strings.Replace(soundConfig, "default", "profile web", 1), "config", "/etc/aws", "sts.amazonaws.com")
		}},
		{"Cluster API's policy", "", func(p *patient) {
			p.trusts(`ALLOW,"Condition":{"ForAnyValue:StringLike":{SUB:["system:serviceaccount:t*:api"]}}`)
		}},
		{"no sub condition", "trust.policy", func(p *patient) { p.trusts("ALLOW") }},
		{"a policy that irsad cannot evaluate", "trust.policy", func(p *patient) {
			p.trusts(`ALLOW,"Condition":{"StringEquals":{SUB:"SELF"}}`, `DENY,"Condition":{"Bool":{"aws:SecureTransport":"false"}}`)
		}},
		{"a stranger's key", "jwks.cluster-keys", func(p *patient) { p.page(jwksPath, *p.jwksOf(clinic().Key, theLab.NewECKey())) }},
		{"a token for root alone", "injection.token-file", func(p *patient) { p.runs("", "", "securityContext: {runAsUser: 0, fsGroup: 0}") }},
		{"a role for pods that are wired by hand", "serviceaccount.role", func(p *patient) {
			p.annotate("eks.amazonaws.com/role-arn: null")
			p.subject = append(p.subject, "--role-arn", p.role)
		}},
		{"a token, beside its cluster", "", func(p *patient) {
			p.space.cluster.Kubectl("create", "serviceaccount", "default")
			p.holds(p.token())
			p.subject = append(p.subject, "--kubeconfig", p.space.door.Kubeconfig)
		}},
		{"a role from a Secret", "serviceaccount.role", func(p *patient) {
			p.annotate("eks.amazonaws.com/role-arn: null")
			p.runs("", "envFrom: [{secretRef: {name: aws}}]", "volumes: ["+fmt.Sprintf(ownVolume, "sts.amazonaws.com")+"]")
			p.subject = append(p.subject, "--role-arn", p.role)
		}},
		{"a host with another time", "discovery.clock", func(p *patient) {
			p.handle(discoveryPath, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
				fmt.Fprint(w, p.discovery())
			})
		}},
		{"no rights in AWS", "", func(p *patient) { p.Restrict(`{"Statement":[]}`) }},
		{"no credentials for AWS", "", func(p *patient) { p.env = append(p.AnonymousEnv(), "KUBECONFIG="+p.space.door.Kubeconfig) }},
		{"a final slash, as some managed clusters have", "", func(p *patient) {
			token := p.forged(`/c1"`, `/c1/"`)
			p.deleteProvider()
			p.issuer += "/"
			p.page(discoveryPath, p.discovery())
			p.register(p.issuer, "sts.amazonaws.com", strings.Repeat("9e", 20))
			p.trusts(`ALLOW,"Condition":{"StringEquals":{SUB:"SELF"}}`)
			p.holds(token)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPatient(t)
			c.setUp(p)
			var warned string
			for _, f := range p.isHealthy().with("warn") {
				// The lab's certificates last a day, and only its machines trust them.
				if !strings.HasSuffix(f.ID, ".tls") && f.ID != "provider.thumbprint" {
					warned += f.ID
				}
			}
			equal(t, "warnings", warned, c.warns)
		})
	}
}

func TestDoctorSkipsWhatItMayNotSee(t *testing.T) {
	p := newPatient(t)
	p.Restrict(`{"Statement":[]}`)
	d := p.doctor(append(p.subject, "--issuer-url", p.issuer, "--role-arn", p.role, "--kubeconfig", theLab.Kubeconfig(clinic().URL, "token: "+lab.LimitedToken))...)
	equal(t, "failures", d.with("fail"), nil)
	for _, id := range []string{"cluster.token", "provider.exists", "serviceaccount.exists", "trust.role", "injection.dry-run", "sts.exchange"} {
		equal(t, id, d.of(id).Status, "skip")
	}
	contains(t, d.of("provider.exists").Detail, "iam:GetOpenIDConnectProvider")
	equal(t, "the JWKS", d.of("jwks.document").Status, "pass")

	// What cannot be seen must not hide what STS says.
	p.trusts(`ALLOW,"Condition":{"StringEquals":{SUB:"other"}}`)
	p.irsad(append([]string{"doctor"}, p.subject...)...).fails("skip  trust.policy", "The first broken link is sts.exchange", "AccessDenied")
}

func TestDoctorsText(t *testing.T) {
	p := newPatient(t)
	p.irsad("doctor").fails("--service-account", "--issuer-url")
	p.irsad("doctor", "--service-account", "shop/*").fails("no wildcard")
	p.irsad("doctor", "--token-file", p.token()).fails("a file's path").neverSays("eyJ")
	p.irsad(append([]string{"doctor"}, p.subject...)...).succeeds("pass  cluster.reachable", "STS accepts the token")
	p.irsad("doctor", "--issuer-url", p.issuer).succeeds("skip  cluster.reachable", "pass  provider.exists", "no token was exchanged")

	p.page(discoveryPath, p.discovery(`/c1",`, `/\u001b[2J\npass  sts.exchange",`))
	text := p.irsad("doctor", "--issuer-url", p.issuer).fails("The first broken link is discovery.document", "waits for discovery.document")
	text.neverSays("\x1b")
	text.neverSays("\npass  sts.exchange")
}

func TestDoctorsFixesForIrsadsOwnIssuer(t *testing.T) {
	s := newScene(t, withDoctor...).inBucket()
	cluster, _ := s.ownCluster(theLab.NewRSAKey())
	s.irsad("apply").succeeds()
	in := newSpace(t, cluster)
	in.withPolicy()
	role := s.roleFor("api", in.name+"/api")
	in.annotate("api", "eks.amazonaws.com/role-arn: "+role)
	in.awaitRole("api", role)
	put := func(key, body string) {
		must(s.S3.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &s.name, Key: &key, Body: strings.NewReader(body)}))
	}
	refusal := func() error { return s.exchange(s.STS, role, cluster.Token(in.name, "api", "sts.amazonaws.com")) }

	for _, c := range []struct {
		id    string
		cause func()
	}{
		{"discovery.fetch", func() { must(s.S3.DeleteBucketPolicy(t.Context(), &s3.DeleteBucketPolicyInput{Bucket: &s.name})) }},
		{"discovery.document", func() { put(discoveryKey, strings.ReplaceAll(s.object(discoveryKey), s.name, "old-bucket")) }},
		{"jwks.fetch", func() { s.deleteObject("keys.json") }},
		{"jwks.signature", func() { put("keys.json", *s.jwksOf(theLab.NewECKey())) }},
	} {
		c.cause()
		failures := s.doctor("--service-account", in.name+"/api").with("fail")
		if len(failures) != 1 || failures[0].ID != c.id || refusal() == nil {
			t.Fatalf("want %s, got %+v; the stand-in says %v", c.id, failures, refusal())
		}
		s.paste(failures[0].Fix)
		equal(t, "after "+failures[0].Fix, fmt.Sprint(s.doctor("--service-account", in.name+"/api").with("fail"), refusal()), "[] <nil>")
	}
}
