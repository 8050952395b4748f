package setup

import (
	"context"
	"errors"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi/manifests"
)

// ForManifests returns the options of `irsad render cluster-api` that come from the fleet's settings. It makes no call.
func (s *Setup) ForManifests(ctx context.Context) (manifests.Options, error) {
	c := s.config
	options := manifests.Options{UsesClusterBuckets: c.Fleet.ClusterBuckets, PodRegion: c.Injection().Region, FleetRegion: c.Region}
	options.IssuerBase = func(bucket, region string) (string, error) { return s.memberIssuerBase(ctx, bucket, region) }
	switch {
	case c.Fleet.ClusterBuckets:
		return options, nil
	case c.Bucket == "" && c.IssuerURL == "":
		return options, errors.New("the issuers' URLs come from the fleet's hosting; " +
			"pass its --config, its --bucket and --region, or its --issuer-url")
	case s.config.IsNamedByCloudFront():
		return options, errors.New("CloudFront assigns this fleet's host name, and this command makes no call; " +
			"pass --issuer-url with a member's URL from `irsad status`, less its /NAMESPACE/NAME")
	case c.IssuerURL == "" && !c.IsChosen("region"): // This machine's default need not be the fleet's, and nothing here would notice.
		return options, errors.New("the bucket's region is part of the issuers' URLs; pass --region")
	}
	_, err := s.baseIssuer()
	return options, err
}

// memberIssuerBase takes the base from a member's own URL, so that the manifests and the fleet cannot disagree.
func (s *Setup) memberIssuerBase(ctx context.Context, bucket, region string) (string, error) {
	name := kube.ObjectName{Namespace: "namespace", Name: "name"}
	awsSession := s.aws
	if s.config.Fleet.ClusterBuckets {
		awsSession = s.aws.WithRoleChain(session.RoleChain{}, region)
	}
	member, err := s.ForMember(ctx, Member{Name: name, AWS: awsSession, Bucket: bucket, Region: region})
	if err != nil {
		return "", err
	}
	iss, err := member.configuredIssuer()
	return strings.TrimSuffix(iss.URL(), "/"+name.String()), err
}
