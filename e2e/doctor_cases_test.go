package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/irsad/irsad/e2e/lab"
)

// A doctorCase is one way to break a handmadeSetup. It names the check that must fail first, and part of what that check says.
type doctorCase struct {
	name, id, says string
	cause          func(setup *handmadeSetup)
	// afterFix does what a controller would do once the fix has been applied.
	afterFix func(setup *handmadeSetup)
}

func doctorCases() []doctorCase {
	return slices.Concat(clusterFaults(), documentFaults(), accountFaults(), injectionFaults(), podFaults())
}

func clusterFaults() []doctorCase {
	at := func(offset time.Duration) string { return fmt.Sprintf(`"$1":%d`, time.Now().Add(offset).Unix()) }
	inDefaultCluster := func(setup *handmadeSetup) {
		setup.namespace = newNamespace(setup.T, sharedCluster())
		setup.annotate("eks.amazonaws.com/role-arn: " + setup.role)
		setup.subject = []string{"--service-account", setup.namespace.name + "/api", "--kubeconfig", setup.namespace.apiProxy.Kubeconfig}
	}
	return []doctorCase{
		{
			name: "the API server is down", id: "cluster.reachable", says: "API server",
			cause: func(setup *handmadeSetup) { setup.namespace.apiProxy.Down.Store(true) },
		},
		{name: "no such pod", id: "cluster.reachable", says: "has no pod", cause: func(setup *handmadeSetup) {
			setup.subject = []string{"--pod", setup.namespace.name + "/gone"}
		}},
		{
			name: "half a token", id: "cluster.token", says: "is not a JWT",
			cause: func(setup *handmadeSetup) { setup.useToken(setup.token()[:200]) },
		},
		{name: "a legacy token", id: "cluster.token", says: "legacy Secret", cause: func(setup *handmadeSetup) {
			setup.useToken(doctorCluster().Key.Sign(`{"iss":"kubernetes/serviceaccount","sub":"s"}`))
		}},
		{name: "claims of other types", id: "cluster.token", says: "is not a JWT", cause: func(setup *handmadeSetup) {
			setup.useToken(doctorCluster().Key.Sign(`{"iss":[],"aud":{},"exp":"x"}`))
		}},
		{name: "no expiry", id: "cluster.token", says: "lacks one of the claims", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`"exp"`, `"end"`))
		}},
		{name: "the default token", id: "cluster.token", says: "exactly one", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.tokenFor(""))
		}},
		{name: "an empty audience", id: "cluster.token", says: "API server's audiences", cause: func(setup *handmadeSetup) {
			setup.annotate("eks.amazonaws.com/audience: ''")
			setup.token = func() string { return setup.tokenFor("") }
		}},
		{name: "a token that was kept", id: "cluster.clock", says: "read the token file at each refresh", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`"(exp|iat|nbf)":\d+`, at(-time.Hour)))
		}},
		{name: "a clock that was ahead", id: "cluster.clock", says: "the issuer's host has", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`"(exp|iat|nbf)":\d+`, at(48*time.Hour)))
		}},
		{name: "the default issuer", id: "cluster.issuer", says: "private host", cause: inDefaultCluster},
		{name: "a reverted issuer", id: "cluster.issuer", says: "`irsad migrate --kubeconfig=", cause: func(setup *handmadeSetup) {
			inDefaultCluster(setup)
			setup.subject = append(setup.subject, "--issuer-url", setup.issuer)
		}},
		{name: "two issuers in one flag", id: "cluster.issuer", says: "at a comma", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`\.com/c1`, `.com/c1,`+lab.DefaultIssuer))
		}},
		{name: "a token from before the migration", id: "cluster.issuer", says: "Restart the pod", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`"iss":"[^"]*"`, `"iss":"`+lab.DefaultIssuer+`"`))
		}},
		{name: "such a token, beside its cluster", id: "cluster.issuer", says: "the cluster now signs as", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`"iss":"[^"]*"`, `"iss":"`+lab.DefaultIssuer+`"`))
			setup.subject = append(setup.subject, "--kubeconfig", setup.namespace.apiProxy.Kubeconfig)
		}},
		{name: "an issuer that is no URL", id: "cluster.issuer", says: "not an https URL", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`"iss":"[^"]*"`, `"iss":"rke"`))
		}},
		{name: "an issuer with a port", id: "cluster.issuer", says: "port 443", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.editedToken(`\.com/c1`, `.com:6443/c1`))
		}},
	}
}

func documentFaults() []doctorCase {
	edited := func(edits ...string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) { setup.page(discoveryPath, setup.discovery(edits...)) }
	}
	answers := func(path string, status int, body string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) { setup.answer(path, status, body) }
	}
	return []doctorCase{
		{name: "a host that is down", id: "discovery.fetch", says: "port 443", cause: func(setup *handmadeSetup) {
			setup.Route("oidc.example.com", lab.FreeAddress())
		}},
		{name: "a slow host", id: "discovery.fetch", says: "within 5s", cause: func(setup *handmadeSetup) {
			setup.handle(discoveryPath, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		}},
		{
			name: "a private bucket", id: "discovery.fetch", says: "Block Public Access",
			cause: answers(discoveryPath, 403, "<Code>AccessDenied</Code>"),
		},
		{
			name: "a bucket that is gone", id: "discovery.fetch", says: "whoever takes its name",
			cause: answers(discoveryPath, 404, "<Code>NoSuchBucket</Code>"),
		},
		{
			name: "KMS", id: "discovery.fetch", says: "--sse AES256", cause: answers(discoveryPath, 400,
				"Requests specifying Server Side Encryption with AWS KMS managed keys require AWS Signature Version 4"),
		},
		{name: "a redirect", id: "discovery.fetch", says: `to "/elsewhere"`, cause: answers(discoveryPath, 301, "")},
		{name: "a rate limit", id: "jwks.fetch", says: "rate limit", cause: answers(jwksPath, 429, "")},
		{name: "no JWKS", id: "jwks.fetch", says: "404", cause: edited("openid/v1/jwks", "keys.json")},
		{name: "a JWKS past the limit", id: "jwks.fetch", says: "1 MiB", cause: answers(jwksPath, 200, strings.Repeat("x", 2<<20))},
		{name: "another host's certificate", id: "discovery.tls", says: "not oidc.example.com", cause: func(setup *handmadeSetup) {
			setup.host(theLab.CA.Issue("www.example.com"))
		}},
		{name: "a stray certificate", id: "discovery.tls", says: "has not signed", cause: func(setup *handmadeSetup) {
			chain := theLab.CA.Issue("oidc.example.com")
			chain.Certificate = append(chain.Certificate, theLab.NewCA("Stray").Certificate.Raw)
			setup.host(chain)
		}},
		{name: "a web page", id: "discovery.document", says: "<html>", cause: answers(discoveryPath, 200, "<html>")},
		{
			name: "the old host as issuer", id: "discovery.document", says: "old.example.com",
			cause: edited(`"issuer":"https://oidc`, `"issuer":"https://old`),
		},
		{
			name: "a node's address as jwks_uri", id: "discovery.document", says: "10.0.0.1:6443",
			cause: edited(`_uri":"https://oidc.example.com`, `_uri":"https://10.0.0.1:6443`),
		},
		{name: "no response types", id: "discovery.document", says: "response_types_supported", cause: edited("response_types", "answer_types")},
		{name: "ES256 is not listed", id: "discovery.document", says: "signed with ES256", cause: edited(`,"ES256"`, "")},
		{name: "no keys", id: "jwks.document", says: "no keys", cause: answers(jwksPath, 200, `{"keys":[]}`)},
		{name: "no kid", id: "jwks.document", says: "give it the ID", cause: func(setup *handmadeSetup) {
			setup.page(jwksPath, strings.Replace(*setup.jwksOf(doctorCluster().Key), `"kid"`, `"id"`, 1))
		}},
		{name: "another kid", id: "jwks.signature", says: "under another ID", cause: func(setup *handmadeSetup) {
			setup.page(jwksPath, strings.Replace(*setup.jwksOf(doctorCluster().Key), doctorCluster().Key.ID, "key-1", 1))
		}},
		{name: "a stale copy", id: "jwks.signature", says: "signs with the key", cause: func(setup *handmadeSetup) {
			setup.page(jwksPath, *setup.jwksOf(theLab.NewRSAKey()))
		}},
		{name: "another key under its kid", id: "jwks.signature", says: "has not signed", cause: func(setup *handmadeSetup) {
			other := theLab.NewECKey()
			setup.page(jwksPath, strings.Replace(*setup.jwksOf(other), other.ID, doctorCluster().Key.ID, 1))
		}},
	}
}

func accountFaults() []doctorCase {
	trusting := func(statements ...string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) { setup.setTrustPolicy(statements...) }
	}
	when := func(condition string) func(*handmadeSetup) { return trusting(`ALLOW,"Condition":{` + condition + `}`) }
	registeredAs := func(url, audience string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) {
			setup.deleteProvider()
			setup.registerProvider(url, audience, strings.Repeat("9e", 20))
		}
	}
	return []doctorCase{
		{
			name: "no provider", id: "provider.exists", says: "create-open-id-connect-provider",
			cause: func(setup *handmadeSetup) { setup.deleteProvider() },
		},
		{
			name: "a provider with a final slash", id: "provider.exists",
			says: "/c1/, and the two must be equal", cause: registeredAs(handMadeIssuer+"/", "sts.amazonaws.com"),
		},
		{
			name: "China's endpoint as audience", id: "provider.audience",
			says: `lists ["sts.amazonaws.com.cn"]`, cause: registeredAs(handMadeIssuer, "sts.amazonaws.com.cn"),
		},
		{name: "an audience that the shell would run", id: "provider.audience", says: "add-client-id", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.tokenFor(`-x';$(exit 3)`))
		}},
		{
			name: "a misspelt audience in the annotation", id: "provider.audience", says: "--overwrite eks.amazonaws.com/audience=",
			cause: func(setup *handmadeSetup) {
				setup.annotate("eks.amazonaws.com/audience: sts.amazon.com")
				setup.token = func() string { return setup.tokenFor("sts.amazon.com") }
			},
			afterFix: func(setup *handmadeSetup) {
				setup.token = func() string { return setup.tokenFor("sts.amazonaws.com") }
			},
		},
		{name: "the API server's audience", id: "provider.audience", says: "projected token", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.tokenFor("kubernetes.svc.default"))
		}},
		{name: "an audience that names a file", id: "provider.audience", says: "projected token", cause: func(setup *handmadeSetup) {
			setup.useToken(setup.tokenFor("file:///etc/hosts"))
		}},
		{name: "a chain that lacks its CAs", id: "provider.thumbprint", says: "Serve the whole chain", cause: func(setup *handmadeSetup) {
			chain := theLab.NewCA("Intermediate").Issue("oidc.example.com")
			chain.Certificate = chain.Certificate[:1]
			setup.host(chain)
		}},
		{name: "another role in the config file", id: "serviceaccount.role", says: "Correct role_arn", cause: func(setup *handmadeSetup) {
			setup.useConfigFilePod(strings.Replace(validAWSConfig, "ROLE", "ROLE-2", 1), "config", "/etc/aws", "sts.amazonaws.com")
			setup.subject = append(setup.subject, "--role-arn", setup.role)
		}},
		{name: "a config file's audience", id: "provider.audience", says: `"openshift"`, cause: func(setup *handmadeSetup) {
			setup.useConfigFilePod(validAWSConfig, "config", "/etc/aws", "openshift")
		}},
		{name: "a private CA that nobody vouches for", id: "provider.thumbprint", says: "--issuer-ca", cause: func(setup *handmadeSetup) {
			setup.host(theLab.NewCA("Company").Issue("oidc.example.com"))
		}},
		{name: "a new private CA", id: "provider.thumbprint",
			says: "--thumbprint-list " + strings.Repeat("9e", 20), cause: func(setup *handmadeSetup) {
				ca := theLab.NewCA("Company")
				setup.host(ca.Issue("oidc.example.com"))
				setup.subject = append(setup.subject, "--issuer-ca", ca.File)
			}},
		{name: "two chains, and one thumbprint", id: "provider.thumbprint", says: "CN=Second", cause: func(setup *handmadeSetup) {
			second := "https://" + setup.serve(theLab.NewCA("Second").Issue("oidc.example.com"))
			first := "https://" + setup.serve(theLab.CA.Issue("oidc.example.com"))
			setup.Route("oidc.example.com", strings.TrimPrefix(theLab.LoadBalance(first, first, second), "https://"))
			setup.token = func() string { // The STS stand-in gets the second chain.
				token := setup.tokenFor("sts.amazonaws.com")
				setup.Route("oidc.example.com", strings.TrimPrefix(second, "https://"))
				return token
			}
		}},
		{name: "no ServiceAccount", id: "serviceaccount.exists", says: "create serviceaccount api", cause: func(setup *handmadeSetup) {
			token := setup.token()
			setup.token = func() string { return token }
			setup.namespace.mustCall(http.MethodDelete, "serviceaccounts/api", "")
		}, afterFix: func(setup *handmadeSetup) { setup.annotate("eks.amazonaws.com/role-arn: " + setup.role) }},
		{name: "no annotation", id: "serviceaccount.role", says: "irsad role create", cause: func(setup *handmadeSetup) {
			setup.annotate("eks.amazonaws.com/role-arn: null")
		}},
		{name: "a misspelt annotation", id: "serviceaccount.role", says: `has "eks.amazonaws.com/role_arn"`, cause: func(setup *handmadeSetup) {
			setup.annotate("eks.amazonaws.com/role-arn: null, eks.amazonaws.com/role_arn: " + setup.role)
		}},
		{name: "a role's bare name", id: "serviceaccount.role", says: `the role is "api"`, cause: func(setup *handmadeSetup) {
			setup.annotate("eks.amazonaws.com/role-arn: api")
			setup.subject = append(setup.subject, "--role-arn", setup.role)
		}},
		{name: "no role", id: "trust.role", says: "create-role", cause: func(setup *handmadeSetup) {
			setup.deletePermissions()
			must(setup.IAM.DeleteRole(setup.Context(), &iam.DeleteRoleInput{RoleName: new("api")}))
		}},
		{name: "another ServiceAccount", id: "trust.policy",
			says: `:api-2"], but the token's sub is`, cause: when(`"StringEquals":{SUB:"SELF-2"}`),
			afterFix: func(setup *handmadeSetup) {
				contains(setup.T,
					*must(setup.IAM.GetRole(setup.Context(), &iam.GetRoleInput{RoleName: new("api")})).Role.AssumeRolePolicyDocument, "api-2")
			}},
		{name: "a star under StringEquals", id: "trust.policy", says: "needs StringLike", cause: when(`"StringEquals":{SUB:"SELF*"}`)},
		{
			name: "an unfilled template", id: "trust.policy", says: "envsubst",
			cause: when(`"StringLike":{SUB:"system:serviceaccount:${SERVICE_ACCOUNT_NAMESPACE}:${SERVICE_ACCOUNT_NAME}"}`),
		},
		{
			name: "a key with its scheme", id: "trust.policy", says: "key that the token lacks",
			cause: when(`"StringEquals":{"https://oidc.example.com/c1:sub":"SELF"}`),
		},
		{
			name: "another audience in the policy", id: "trust.policy", says: `aud is "sts.amazonaws.com"`,
			cause: when(`"StringEquals":{"oidc.example.com/c1:aud":"openshift"}`),
		},
		{
			name: "another cluster's provider", id: "trust.policy", says: "the policy names",
			cause: trusting(`"Effect":"Allow","Principal":{"Federated":"PROVIDER-old"},"Action":"sts:AssumeRoleWithWebIdentity"`),
		},
		{
			name: "another action", id: "trust.policy", says: "Action lacks",
			cause: trusting(`"Effect":"Allow","Principal":{"Federated":"PROVIDER"},"Action":"sts:AssumeRole"`),
		},
		{
			name: "a Deny", id: "trust.policy", says: "statement 2 denies",
			cause: trusting("ALLOW", `DENY,"Condition":{"StringLike":{SUB:"*:api"}}`),
		},
		{
			name: "what only STS can tell", id: "sts.exchange", says: "AccessDenied",
			cause: when(`"StringEquals":{SUB:"SELF"},"IpAddress":{"aws:SourceIp":"192.0.2.0/24"}`),
		},
	}
}

func injectionFaults() []doctorCase {
	registered := func(url func(setup *handmadeSetup) string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) {
			setup.disableWebhook()
			setup.namespace.register("m", url(setup))
		}
	}
	serving := func(ca func() *lab.CA) func(*handmadeSetup) string {
		return func(*handmadeSetup) string {
			return "https://" + theLab.Serve(new(ca().Issue("127.0.0.1")), http.NotFoundHandler())
		}
	}
	wired := func(env, mount string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) {
			setup.disableWebhook()
			setup.usePod("", "env: [{name: AWS_ROLE_ARN, value: "+setup.role+"}, "+env+"], volumeMounts: ["+mount+"]",
				"volumes: ["+fmt.Sprintf(ownVolume, "sts.amazonaws.com")+"]")
		}
	}
	operating := func(file, key, mountPath string) func(*handmadeSetup) {
		return func(setup *handmadeSetup) { setup.useConfigFilePod(file, key, mountPath, "sts.amazonaws.com") }
	}
	const fileVariable = "{name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /aws/token}"
	return []doctorCase{
		{name: "no webhook for the namespace", id: "injection.webhook", says: "webhook", cause: (*handmadeSetup).disableWebhook},
		{
			name: "a stale caBundle", id: "injection.certificate", says: "CN=Renewed",
			cause: registered(serving(func() *lab.CA { return theLab.NewCA("Renewed") })),
		},
		{
			name: "a webhook that is down", id: "injection.dry-run", says: "Check that the webhook runs",
			cause: registered(func(*handmadeSetup) string { return "https://" + lab.FreeAddress() }),
		},
		{name: "a pod from before", id: "injection.variables", says: "delete pod p", cause: func(setup *handmadeSetup) {
			setup.disableWebhook()
			setup.usePod("ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, uid: u, controller: true}]", "", "")
			setup.label("served: 'true'")
			setup.namespace.awaitRole("api", setup.role)
		}, afterFix: func(setup *handmadeSetup) { setup.usePod("", "", "") }},
		{name: "a skipped container", id: "injection.variables", says: "skip-containers", cause: func(setup *handmadeSetup) {
			setup.usePod("annotations: {eks.amazonaws.com/skip-containers: app}", "", "")
		}},
		{name: "the opt-out label", id: "injection.variables", says: "Remove that label", cause: func(setup *handmadeSetup) {
			setup.usePod("labels: {eks.amazonaws.com/skip-pod-identity-webhook: ''}", "", "")
		}},
		{name: "static keys", id: "injection.variables", says: "wins over its role", cause: func(setup *handmadeSetup) {
			setup.usePod("", "env: [{name: AWS_ACCESS_KEY_ID, value: k}]", "")
		}},
		{name: "one variable of two", id: "injection.variables", says: "must both have a value", cause: wired("", "")},
		{name: "no mount", id: "injection.token-file", says: "no volume is mounted", cause: wired(fileVariable, "")},
		{
			name: "subPath", id: "injection.token-file", says: "never renewed",
			cause: wired(fileVariable, "{name: token, mountPath: /aws/token, subPath: token}"),
		},
		{name: "another partition's region", id: "injection.region", says: "aws-us-gov", cause: func(setup *handmadeSetup) {
			setup.annotate("irsad.dev/region: us-gov-west-1")
		}},
		{
			name: "role_name", id: "injection.config-file", says: "Rename that key to role_arn",
			cause: operating(strings.Replace(validAWSConfig, "role_arn =", "role_name:", 1), "config", "/etc/aws"),
		},
		{name: "role_name on OpenShift", id: "injection.config-file", says: "role_name", cause: func(setup *handmadeSetup) {
			setup.deleteProvider()
			setup.registerProvider(setup.issuer, "openshift", strings.Repeat("9e", 20))
			setup.useConfigFilePod(strings.Replace(validAWSConfig, "role_arn", "role_name", 1), "config", "/etc/aws", "openshift")
		}},
		{name: "a missed pod with a file in its image", id: "injection.webhook", says: "webhook", cause: func(setup *handmadeSetup) {
			setup.disableWebhook()
			setup.usePod("", "env: [{name: AWS_CONFIG_FILE, value: /app/aws.conf}]", "")
		}},
		{
			name: "another key in the Secret", id: "injection.config-file",
			says: `it has ["credentials"]`, cause: operating(validAWSConfig, "credentials", "/etc/aws"),
		},
		{
			name: "no default profile", id: "injection.config-file", says: "expected the section [default]",
			cause: operating(strings.Replace(validAWSConfig, "default", "ack", 1), "config", "/etc/aws"),
		},
		{
			name: "access keys in the file", id: "injection.config-file", says: "aws_access_key_id",
			cause: operating(validAWSConfig+"aws_access_key_id = eyJ\n", "config", "/etc/aws"),
		},
		{
			name: "profiles in a circle", id: "injection.config-file", says: "circle",
			cause: operating("[default]\nrole_arn = ROLE\nsource_profile = default", "config", "/etc/aws"),
		},
		{
			name: "a mount that covers the token", id: "injection.token-file", says: "covers the token",
			cause: operating(strings.Replace(validAWSConfig, "aws/token", "aws/sa/token", 1), "config", "/var/run/secrets/aws/sa"),
		},
	}
}
