// Package chart turns irsad's settings into values for its Helm chart. Start with [Values].
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
)

// Options are what the values need besides the settings.
type Options struct {
	// Image may be zero, which leaves it to Helm's command line.
	Image kube.Image
	// Region is that of the settings, or else the AWS SDK's.
	Region string
	// IssuerCA is the PEM of --issuer-ca.
	IssuerCA string
	// RoleARN is the role on which the issuer's pods run, or "".
	RoleARN             string
	NoIssuer, NoWebhook bool
}

// A translation keeps track of the settings that have found no place in the values yet, so that none is lost in silence.
type translation struct {
	config.Config
	unplaced []string
}

// Values returns the chart's values in YAML. leftOut names the settings that could matter to the pods, but are not in them.
func Values(settings config.Config, options Options) (text []byte, leftOut []string, err error) {
	t := &translation{Config: settings, unplaced: settings.GivenNames()}
	// These only say how this machine reaches the cluster and AWS, or are for commands that the pods do not run.
	t.take("config", "kubeconfig", "context", "server", "certificate-authority", "aws-profile", "state-dir", "cache-wait")

	issuerValues := t.issuerValues(options)
	v := values{Mode: "none"}
	if !options.NoIssuer {
		if err := t.checkPodsCanHost(options.RoleARN); err != nil {
			return nil, nil, err
		}
		v = issuerValues
	}
	v.Image = imageValues(options.Image)
	v.Audiences = given(t, "audience", t.Audiences)
	v.AWS.Region = options.Region
	v.AWS.AccountID = given(t, "account-id", t.AccountID)
	v.LogLevel = given(t, "log-level", strings.ToLower(t.LogLevel.String()))
	t.take("region")
	if injection, webhook := t.webhookValues(); !options.NoWebhook {
		v.Injection = injection
		v.Webhook = webhook
	}
	if options.NoIssuer {
		t.take("key", "distro", "no-cluster", "web-root", "metrics-listen")
	}

	var buffer bytes.Buffer
	encoder := yaml.NewEncoder(&buffer)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(v), encoder.Close())
	return buffer.Bytes(), t.unplaced, err
}

// checkPodsCanHost refuses settings without which the pods would keep another issuer, ledger or certificate than this machine does.
func (t *translation) checkPodsCanHost(roleARN string) error {
	const orWebhook = ", or pass --no-issuer for the webhook alone"
	switch {
	case t.WebRoot != "":
		return errors.New("the chart's pods cannot write to --web-root; keep irsad on that machine, and pass --no-issuer for the webhook alone")
	case t.State.InDir:
		return errors.New("the chart's pods cannot reach a ledger in --state dir; move it to a bucket" + orWebhook)
	case t.State.Secret.Name != "" && (t.Bucket != "" || t.State.Secret.String() != "irsad/irsad-state"):
		return errors.New("the chart gives its pods no right to the Secret in --state; " +
			"move the ledger to a bucket or, with no --bucket, to secret://irsad/irsad-state" + orWebhook)
	case roleARN != "" && !inject.IsRoleARN(roleARN):
		return errors.New("--irsad-role must be a role's ARN, such as arn:aws:iam::111122223333:role/irsad.irsad")
	case roleARN != "" && t.S3Profile != "":
		return errors.New("the pods need --s3-profile from aws.existingSecret, which the chart cannot combine with a role; remove --irsad-role")
	case t.TLSCert != "":
		return errors.New("the chart takes --tls-cert from a Secret; pass --tls-cert= --tls-key= here, and serve.tlsSecret to Helm" + orWebhook)
	}
	return nil
}

func (t *translation) issuerValues(options Options) values {
	configMap := given(t, "configmap", t.ConfigMap)
	v := values{
		Mode:        t.mode(),
		ClusterName: given(t, "cluster-name", t.ClusterName),
		APIServers:  given(t, "api-server", t.APIServers),
		IssuerURL:   given(t, "issuer-url", t.IssuerURL),
		IssuerCA:    given(t, "issuer-ca", options.IssuerCA),
		JWKSPath:    given(t, "jwks-path", t.JWKSPath),
		S3:          t.s3Values(),
		Serve: serveValues{
			ACME:      acmeValues{given(t, "acme", t.ACME), given(t, "acme-email", t.ACMEEmail), given(t, "acme-directory", t.ACMEDirectory)},
			PlainHTTP: given(t, "plain-http", t.PlainHTTP),
		},
		Fleet: t.fleetValues(),
		IAM: iamValues{
			Enabled:      given(t, "no-iam", new(!t.NoIAM)),
			Thumbprints:  given(t, "thumbprint", t.Thumbprints.List),
			AccountRoles: given(t, "account-role", t.AccountRoles),
			ExternalID:   given(t, "external-id", t.ExternalID),
		},
		ConfigMap:    configMapValues{given(t, "no-configmap", new(!t.NoConfigMap)), configMap.Namespace, configMap.Name},
		AWS:          awsValues{RoleARN: options.RoleARN},
		Canary:       canaryValues{given(t, "no-canary", new(!t.NoCanary)), given(t, "canary-role-arn", t.CanaryRoleARN)},
		Interval:     given(t, "interval", formatDuration(t.Interval)),
		KeyRetention: given(t, "key-retention", formatDuration(t.KeyRetention)),
		ExtraArgs:    t.takeAsFlags("s3-endpoint", "s3-profile", "s3-virtual-hosts", "log-format"),
	}
	if t.Thumbprints.None {
		v.IAM.Thumbprints = []string{"none"}
	}
	if t.Fleet.Enabled && t.State.Bucket != "" {
		v.Fleet.State = given(t, "state", "s3://"+strings.TrimSuffix(t.State.Bucket+"/"+t.State.Prefix, "/"))
	}
	v.ExtraArgs = append(v.ExtraArgs, t.takeAsFlags("state")...)
	t.take("listen", "tls-cert", "tls-key")
	return v
}

func (t *translation) mode() string {
	switch {
	case t.Bucket != "" || t.Fleet.ClusterBuckets:
		return "s3"
	case t.Listen != "":
		return "serve"
	}
	return "register"
}

func (t *translation) s3Values() s3Values {
	return s3Values{
		Bucket:            given(t, "bucket", t.Bucket),
		Prefix:            given(t, "prefix", t.Prefix),
		AllowPublicPolicy: given(t, "allow-public-policy", t.AllowPublicPolicy),
		PublicBy:          given(t, "public-by", string(t.PublicBy)),
		Encryption:        given(t, "encryption", string(t.Encryption)),
		CloudFront: cloudFrontValues{
			Enabled:        given(t, "cloudfront", t.CloudFront),
			CertificateARN: given(t, "cloudfront-certificate", t.CloudFrontCertificate),
			DistributionID: given(t, "cloudfront-id", t.CloudFrontID),
		},
	}
}

func (t *translation) fleetValues() fleetValues {
	fleet := t.Fleet
	return fleetValues{
		Enabled:           given(t, "fleet", fleet.Enabled),
		NamespaceSelector: given(t, "namespace-selector", fleet.NamespaceSelector),
		MaxPerNamespace:   given(t, "max-per-namespace", fleet.MaxPerNamespace),
		ProviderQuota:     given(t, "provider-quota", fleet.ProviderQuota),
		Rate:              given(t, "fleet-rate", fleet.Rate),
		ClusterBuckets:    given(t, "cluster-buckets", fleet.ClusterBuckets),
		ProviderNamespace: given(t, "provider-namespace", fleet.ProviderNamespace),
	}
}

func (t *translation) webhookValues() (injectionValues, webhookValues) {
	pods := t.Injection()
	injection := injectionValues{
		Region:             given(t, "aws-default-region", pods.Region),
		RegionalSTS:        given(t, "sts-regional-endpoint", &pods.RegionalSTS),
		TokenExpiration:    given(t, "token-expiration", pods.Expiration),
		TokenMountPath:     given(t, "token-mount-path", pods.MountPath),
		AnnotationPrefix:   given(t, "annotation-prefix", pods.AnnotationPrefix),
		SessionNameFromPod: given(t, "session-name-from-pod", pods.SessionNameFromPod),
	}
	webhook := webhookValues{
		Enabled:        true,
		WatchConfigMap: given(t, "watch-config-map", t.Webhook.WatchesConfigMap),
		Scan:           given(t, "no-scan", new(!t.Webhook.NoScan)),
		ExtraArgs: t.takeAsFlags(
			"token-audience", "compose-role-arn", "scan-interval", "ca-lifetime", "tls-min-version", "tls-cipher-suites"),
	}
	if pods.ComposeInAccount != "" {
		webhook.ExtraArgs = append(webhook.ExtraArgs, "--account-id="+pods.ComposeInAccount)
	}
	return injection, webhook
}

// given returns value if the user has given the setting. Otherwise it returns the zero value, so that the chart's default stays.
func given[T any](t *translation, name string, value T) (chosen T) {
	if t.IsChosen(name) {
		chosen = value
	}
	t.take(name)
	return chosen
}

func (t *translation) take(names ...string) {
	t.unplaced = slices.DeleteFunc(t.unplaced, func(name string) bool { return slices.Contains(names, name) })
}

// takeAsFlags returns the flags for settings that the chart has no value for.
func (t *translation) takeAsFlags(names ...string) (flags []string) {
	for _, name := range names {
		if !slices.Contains(t.unplaced, name) {
			continue
		}
		for _, text := range t.Given(name) {
			flags = append(flags, "--"+name+"="+text)
		}
	}
	t.take(names...)
	return flags
}

// formatDuration writes one whole unit, as the chart takes no fractions and no zeros.
func formatDuration(duration time.Duration) string {
	switch {
	case duration%time.Hour == 0:
		return fmt.Sprintf("%dh", duration/time.Hour)
	case duration%time.Minute == 0:
		return fmt.Sprintf("%dm", duration/time.Minute)
	}
	return fmt.Sprintf("%ds", (duration+time.Second-1)/time.Second)
}
