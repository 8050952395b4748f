package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/doctor"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/issuer"
)

// A DoctorSubject is doctor's own flags, as they were typed.
type DoctorSubject struct {
	Pod, Container, TokenFile string
}

// ForDoctor takes the issuer as it is written, since one that irsad would not set up may work all the same.
func (s *Setup) ForDoctor(p DoctorSubject) (o doctor.Options, err error) {
	c := s.config
	if s.isWholeFleet() {
		return o, errNoMember
	}
	o = doctor.Options{Container: p.Container, IssuerURL: c.IssuerURL, RoleARN: c.RoleARN, Injection: c.Injection(), AWS: s.aws, Tools: s.tools()}
	o.StoredObjects = s.storedObjects
	o.IsAudienceGiven = c.IsGiven("audience") || c.IsGiven("token-audience")
	if err := s.readSubject(p, &o); err != nil {
		return o, err
	}
	if c.Bucket != "" && c.IssuerURL == "" {
		iss, err := s.Issuer()
		if err != nil {
			return o, err
		}
		o.IssuerURL = iss.URL()
	}
	if o.IssuerCAs, err = s.issuerCAs(); err != nil {
		return o, err
	}
	// A token or an issuer may be any cluster's, so kubectl's current one is not assumed.
	inCluster := o.ServiceAccount.Name != "" || o.Pod.Name != ""
	switch {
	case !inCluster && !o.HasToken && o.IssuerURL == "":
		return o, errors.New("name what to examine: --service-account NAMESPACE/NAME, --pod NAMESPACE/NAME, --token-file FILE or --issuer-url URL")
	case inCluster && c.NoCluster:
		return o, errors.New("a ServiceAccount or a pod is in a cluster, which --no-cluster rules out; remove it, or pass --token-file")
	case inCluster || s.namesCluster():
		o.Servers, err = s.apiServers(!c.NoCluster, attended)
		o.Cluster = clientOf(o.Servers)
	}
	return o, err
}

// storedObjects finds the documents' bucket in the settings, or else in the issuer's URL. It makes no call.
func (s *Setup) storedObjects(issuerURL, jwksURL string) (objects []s3store.Object) {
	c := s.config
	place, cluster := session.S3Location{Bucket: c.Bucket, Prefix: c.Prefix}, s.hostingSession().S3()
	if parsed, err := url.Parse(issuerURL); err == nil && c.Bucket == "" && s.store.S3IsAWS() {
		place, _ = session.ParseS3(parsed.Hostname(), parsed.Path)
		cluster = awss3.New(cluster.Options(), func(o *awss3.Options) { o.Region = cmp.Or(place.Region, o.Region) })
	}
	state := s.statePlace(nil)
	if place.Bucket != "" {
		jwksPath, isBelow := strings.CutPrefix(jwksURL, issuerURL+"/")
		if !isBelow {
			jwksPath = c.JWKSPath
		}
		for _, document := range []string{issuer.DiscoveryPath, jwksPath} {
			objects = append(objects, s3store.Object{Client: cluster, Bucket: place.Bucket, Key: path.Join(place.Prefix, document)})
		}
	}
	if state.Bucket != "" {
		ledger, _ := s.ledger(state, nil) // only a ledger in a folder can fail
		if object, inS3 := ledger.(s3store.Object); inS3 {
			objects = append(objects, object)
		}
	}
	return objects
}

func (s *Setup) readSubject(p DoctorSubject, o *doctor.Options) (err error) {
	account := s.config.ServiceAccount
	switch {
	case p.Pod != "" && p.TokenFile != "" || account.Name != "" && p.Pod+p.TokenFile != "":
		return errors.New("--service-account, --pod and --token-file are three subjects; choose one")
	case p.Container != "" && p.Pod == "":
		return errors.New("--container is one of --pod's; add that")
	case account.Name != "":
		if o.ServiceAccount, err = kube.ParseObjectName(account.Namespace + "/" + account.Name); err != nil {
			return errors.New("--service-account must name one ServiceAccount, with no wildcard")
		}
	case p.Pod != "":
		if o.Pod, err = kube.ParseObjectName(p.Pod); err != nil {
			return fmt.Errorf("--pod %w", err)
		}
	case p.TokenFile != "":
		o.Token, err = readToken(p.TokenFile)
		o.HasToken = true
	}
	return err
}

func readToken(file string) (string, error) {
	if err := config.RefuseFileContent("--token-file", file); err != nil || strings.HasPrefix(strings.TrimPrefix(file, "Bearer "), "eyJ") {
		return "", errors.New("--token-file takes a file's path, and not the token; use - to read it from stdin")
	}
	if file == "-" {
		file = "/dev/stdin"
	}
	data, err := textfile.Read(file)
	text, ambiguous := token.InFile(data)
	if err = cmp.Or(err, ambiguous); err != nil {
		return "", fmt.Errorf("--token-file %s: %w", file, err)
	}
	return text, nil
}

func (s *Setup) tools() doctor.Tools {
	c := s.config
	tools := doctor.Tools{Kubectl: strings.TrimSpace("kubectl " + c.KubectlFlags()), AWS: "aws"}
	if c.AWSProfile != "" {
		tools.AWS += " --profile=" + shell.Quote(c.AWSProfile)
	}
	if c.Bucket != "" || c.IssuerURL != "" {
		tools.Migrate = "irsad migrate" + c.PassFlags()
	}
	if c.Bucket != "" {
		tools.Apply = "irsad apply" + c.PassFlags()
	}
	return tools
}
