package chart

// values mirrors the part of the chart's values.yaml that has settings. A field that is left empty keeps the chart's default.
type values struct {
	Image        imageValues     `yaml:"image,omitempty"`
	Mode         string          `yaml:"mode"`
	ClusterName  string          `yaml:"clusterName,omitempty"`
	APIServers   []string        `yaml:"apiServers,omitempty"`
	IssuerURL    string          `yaml:"issuerURL,omitempty"`
	IssuerCA     string          `yaml:"issuerCA,omitempty"`
	Audiences    []string        `yaml:"audiences,omitempty"`
	JWKSPath     string          `yaml:"jwksPath,omitempty"`
	S3           s3Values        `yaml:"s3,omitempty"`
	Serve        serveValues     `yaml:"serve,omitempty"`
	Fleet        fleetValues     `yaml:"fleet,omitempty"`
	IAM          iamValues       `yaml:"iam,omitempty"`
	ConfigMap    configMapValues `yaml:"configMap,omitempty"`
	AWS          awsValues       `yaml:"aws,omitempty"`
	Canary       canaryValues    `yaml:"canary,omitempty"`
	Injection    injectionValues `yaml:"injection,omitempty"`
	Webhook      webhookValues   `yaml:"webhook,omitempty"`
	Interval     string          `yaml:"interval,omitempty"`
	KeyRetention string          `yaml:"keyRetention,omitempty"`
	LogLevel     string          `yaml:"logLevel,omitempty"`
	ExtraArgs    []string        `yaml:"extraArgs,omitempty"`
}

type imageValues struct {
	Repository string `yaml:"repository,omitempty"`
	Tag        string `yaml:"tag,omitempty"`
	Digest     string `yaml:"digest,omitempty"`
}

type s3Values struct {
	Bucket            string           `yaml:"bucket,omitempty"`
	Prefix            string           `yaml:"prefix,omitempty"`
	AllowPublicPolicy bool             `yaml:"allowPublicPolicy,omitempty"`
	PublicBy          string           `yaml:"publicBy,omitempty"`
	Encryption        string           `yaml:"encryption,omitempty"`
	CloudFront        cloudFrontValues `yaml:"cloudFront,omitempty"`
}

type cloudFrontValues struct {
	Enabled        bool   `yaml:"enabled,omitempty"`
	CertificateARN string `yaml:"certificateARN,omitempty"`
	DistributionID string `yaml:"distributionID,omitempty"`
}

type serveValues struct {
	ACME      acmeValues `yaml:"acme,omitempty"`
	PlainHTTP bool       `yaml:"plainHTTP,omitempty"`
}

type acmeValues struct {
	Enabled   bool   `yaml:"enabled,omitempty"`
	Email     string `yaml:"email,omitempty"`
	Directory string `yaml:"directory,omitempty"`
}

type fleetValues struct {
	Enabled           bool   `yaml:"enabled,omitempty"`
	NamespaceSelector string `yaml:"namespaceSelector,omitempty"`
	MaxPerNamespace   int    `yaml:"maxPerNamespace,omitempty"`
	ProviderQuota     int    `yaml:"providerQuota,omitempty"`
	Rate              int    `yaml:"rate,omitempty"`
	ClusterBuckets    bool   `yaml:"clusterBuckets,omitempty"`
	ProviderNamespace string `yaml:"providerNamespace,omitempty"`
	State             string `yaml:"state,omitempty"`
}

type iamValues struct {
	Enabled      *bool    `yaml:"enabled,omitempty"`
	Thumbprints  []string `yaml:"thumbprints,omitempty"`
	AccountRoles []string `yaml:"accountRoles,omitempty"`
	ExternalID   string   `yaml:"externalID,omitempty"`
}

type configMapValues struct {
	Enabled   *bool  `yaml:"enabled,omitempty"`
	Namespace string `yaml:"namespace,omitempty"`
	Name      string `yaml:"name,omitempty"`
}

type awsValues struct {
	Region    string `yaml:"region,omitempty"`
	AccountID string `yaml:"accountID,omitempty"`
	RoleARN   string `yaml:"roleARN,omitempty"`
}

type canaryValues struct {
	Enabled *bool  `yaml:"enabled,omitempty"`
	RoleARN string `yaml:"roleARN,omitempty"`
}

type injectionValues struct {
	Region             string `yaml:"region,omitempty"`
	RegionalSTS        *bool  `yaml:"regionalSTS,omitempty"`
	TokenExpiration    int64  `yaml:"tokenExpiration,omitempty"`
	TokenMountPath     string `yaml:"tokenMountPath,omitempty"`
	AnnotationPrefix   string `yaml:"annotationPrefix,omitempty"`
	SessionNameFromPod bool   `yaml:"sessionNameFromPod,omitempty"`
}

type webhookValues struct {
	Enabled        bool     `yaml:"enabled,omitempty"`
	WatchConfigMap bool     `yaml:"watchConfigMap,omitempty"`
	Scan           *bool    `yaml:"scan,omitempty"`
	ExtraArgs      []string `yaml:"extraArgs,omitempty"`
}
