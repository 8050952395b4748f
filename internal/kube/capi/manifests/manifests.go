// Package manifests adds IRSA to a stream of Cluster API manifests, for `irsad render cluster-api`. It makes no call.
//
// Start with [Filter]. It labels each Cluster (cluster.go), and has its API servers take the issuer through a kubeadm patch,
// which goes into its KubeadmControlPlane (control_plane.go) or its ClusterClass (class.go). addon.go adds the webhook.
package manifests

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
)

// A Roll is one of the two replacements of the control plane that move a running cluster to its issuer.
type Roll string

// The rolls are also the values of the class's variable irsadIssuer.
const (
	// NewCluster is no roll: the cluster signs with its issuer from its first boot.
	NewCluster Roll = ""
	Accept     Roll = "accept"
	Sign       Roll = "sign"
)

// Options say what Filter adds.
type Options struct {
	// IssuerBase returns the URL to which a Cluster's NAMESPACE/NAME is added. It gets the bucket and region of the AWSCluster, or "".
	IssuerBase func(bucket, region string) (string, error)
	// UsesClusterBuckets is whether IssuerBase depends on its arguments.
	UsesClusterBuckets bool
	Roll               Roll
	// Image is the webhook's image, or "" for no add-on.
	Image string
	// PodRegion is the region that the webhook gives pods. It defaults to the cluster's own, and then to FleetRegion.
	PodRegion, FleetRegion string
}

// A Result is the filtered stream, with what its reader should know before applying it.
type Result struct {
	Manifests []byte
	Notices   []string
}

// A filter is one run of Filter.
type filter struct {
	Options
	*stream
	notices []string
	// usedControlPlanes has the KubeadmControlPlanes that a Cluster of the stream refers to.
	usedControlPlanes map[*object]bool
}

// Filter returns input with IRSA added. A document that needs no change is copied as it is.
func Filter(input []byte, options Options) (Result, error) {
	if _, err := kube.ParseImage(options.Image); options.Image != "" && err != nil {
		return Result{}, fmt.Errorf("--image %w", err)
	}
	parsed, err := parseStream(input)
	if err != nil {
		return Result{}, fmt.Errorf("the input: %w", err)
	}
	f := &filter{Options: options, stream: parsed, usedControlPlanes: map[*object]bool{}}
	if len(f.all(clusterKind))+len(f.all(classKind)) == 0 {
		return Result{}, errors.New("the input has no Cluster and no ClusterClass of Cluster API; " +
			"pipe in a cluster's manifests, such as the output of `clusterctl generate cluster`")
	}
	if err := errors.Join(f.editEach(clusterKind, f.editCluster), f.editEach(classKind, f.editClass)); err != nil {
		return Result{}, err
	}
	for _, controlPlane := range f.all(controlPlaneKind) {
		if !f.usedControlPlanes[controlPlane] {
			f.notify("%s is left as it is, because no Cluster in the input takes it to an issuer", controlPlane)
		}
	}
	output, err := f.encode()
	return Result{Manifests: output, Notices: f.notices}, err
}

// editEach returns the errors of all objects, so that one run shows every mistake.
func (f *filter) editEach(wanted kind, edit func(*object) error) error {
	var mistakes []error
	for _, each := range f.all(wanted) {
		if each.hasOptedOut() {
			f.notify("%s is left as it is, because its label %s is not %s", each, capi.Label, capi.LabelEnabled)
			continue
		}
		err := f.checkEditable(each)
		if err == nil {
			err = edit(each)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("line %d: %s: %w", each.Line, each, err))
		}
	}
	return errors.Join(mistakes...)
}

func (o *object) hasOptedOut() bool {
	label := o.at("metadata", "labels", capi.Label).text()
	return label != "" && label != capi.LabelEnabled
}

// exists reports whether the manifest was read from a cluster.
func (o *object) exists() bool { return o.at("metadata", "uid").text() != "" }

func (f *filter) checkEditable(o *object) error {
	switch {
	case o.version != "v1beta1" && o.version != "v1beta2":
		return fmt.Errorf("irsad knows the versions v1beta1 and v1beta2, and not %.40q; convert the manifest", o.version)
	case f.Roll == NewCluster && o.exists():
		return errors.New("it has a uid, so it exists already, and signing at once would make its servers refuse each other's tokens; " +
			"pass --roll accept for its first roll, or --roll sign if that is done")
	}
	return nil
}

// nextRoll returns the roll that a cluster is to be at. current is NewCluster if its manifests do not have the issuer yet,
// and isRunning is whether they show that the cluster exists.
func (f *filter) nextRoll(current Roll, isRunning bool) (Roll, error) {
	switch {
	case f.Roll == Accept && current == Sign:
		return "", errors.New("it signs with its issuer already, and --roll accept would take its pods' roles away; pass --roll sign. " +
			"If you do mean to go back, `irsad migrate -o json` has the edit as way_back")
	case f.Roll == Sign && current == NewCluster && isRunning:
		return "", errors.New("it does not accept this issuer yet, so its servers would refuse each other's tokens; " +
			"check the settings, and pass --roll accept first")
	}
	return cmp.Or(f.Roll, current, Sign), nil
}

func (f *filter) notify(format string, args ...any) {
	f.notices = append(f.notices, fmt.Sprintf(format, args...))
}

// optOutAdvice ends the error for an object that irsad cannot take to an issuer.
const optOutAdvice = "To pass it through unchanged, give it the label " + capi.Label + ": disabled"

// unknownControlPlane explains why irsad cannot edit a control plane of this kind.
func unknownControlPlane(controlPlane string) error {
	switch controlPlane {
	case "AWSManagedControlPlane", "AWSManagedControlPlaneTemplate":
		return errors.New("its control plane is EKS, which has an issuer of its own; set spec.associateOIDCProvider there. " + optOutAdvice)
	case "":
		return errors.New("it names no control plane; give it a KubeadmControlPlane. " + optOutAdvice)
	}
	return fmt.Errorf("irsad can edit only kubeadm's control plane, and not a %.100s. Set its --service-account-issuer yourself, "+
		"to the fleet's URL with /NAMESPACE/NAME, as `irsad migrate --distro` prints it. Then label the Cluster %s=%s, "+
		"and keep it out of this filter. %s", controlPlane, capi.Label, capi.LabelEnabled, optOutAdvice)
}
