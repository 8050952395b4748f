package manifests

import (
	"cmp"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/distro"
)

// firstWithSeveralIssuers is the minor version of Kubernetes from which an API server can accept two issuers.
const firstWithSeveralIssuers = 22

func (f *filter) editCluster(cluster *object) error {
	if err := cluster.checkShape(yaml.MappingNode, "metadata", "labels"); err != nil {
		return err
	}
	edit := f.editClusterWithControlPlane
	if !cluster.at("spec", "topology").isAbsent() {
		edit = f.editClusterWithClass
	}
	version, err := edit(cluster)
	if err != nil {
		return err
	}
	if (distro.ClusterInfo{Version: version}).Before(firstWithSeveralIssuers) {
		return fmt.Errorf("its version of Kubernetes, %.40s, accepts only one issuer; upgrade to 1.22 or later first", version)
	}
	cluster.setText(capi.LabelEnabled, "metadata", "labels", capi.Label)
	if f.Image == "" {
		return nil
	}
	return f.addWebhook(cluster, version)
}

// editClusterWithControlPlane returns the cluster's version of Kubernetes.
func (f *filter) editClusterWithControlPlane(cluster *object) (version string, err error) {
	ref := cluster.at("spec", "controlPlaneRef")
	if refKind := ref.at("kind").text(); refKind != controlPlaneKind.name {
		return "", unknownControlPlane(refKind)
	}
	if cluster.namespace == "" {
		return "", errors.New("it has no namespace, which is part of its issuer URL; " +
			"set metadata.namespace, as `clusterctl generate cluster --target-namespace` does")
	}
	name, err := kube.ParseObjectName(cluster.namespace + "/" + cluster.name)
	if err != nil {
		return "", fmt.Errorf("its namespace and name are part of its issuer URL, and %w; fill in a template's variables first", err)
	}
	controlPlane := f.find(controlPlaneKind, cluster.namespace, ref.at("name").text())
	switch {
	case controlPlane == nil:
		return "", fmt.Errorf("its KubeadmControlPlane %.253q is not in the input; filter the two together", ref.at("name").text())
	case f.usedControlPlanes[controlPlane]:
		return "", fmt.Errorf("%s belongs to another Cluster of the input too; give each Cluster its own", controlPlane)
	}
	f.usedControlPlanes[controlPlane] = true
	base, err := f.issuerBase(cluster)
	if err != nil {
		return "", err
	}
	issuerURL := base + "/" + name.String()
	roll, err := f.editControlPlane(controlPlane, issuerURL)
	if err != nil {
		return "", fmt.Errorf("%s: %w", controlPlane, err)
	}
	f.notifyOfRoll(cluster, issuerURL, roll, controlPlane.document.isEdited)
	return controlPlane.at("spec", "version").text(), nil
}

// editClusterWithClass sets the variables that the class's patch reads, and returns the cluster's version of Kubernetes.
func (f *filter) editClusterWithClass(cluster *object) (version string, err error) {
	if err := cluster.checkShape(yaml.SequenceNode, "spec", "topology", "variables"); err != nil {
		return "", err
	}
	topology := cluster.at("spec", "topology")
	variable := func(name string) string { return topology.at("variables").item("name", name).at("value").text() }
	base, err := f.issuerBaseWithClass(cluster, variable(capi.BaseVariable))
	if err != nil {
		return "", err
	}
	current := Roll(variable(capi.RollVariable))
	if current != NewCluster && current != Accept && current != Sign {
		return "", fmt.Errorf("its variable %s is %.40q; set it to accept or sign, or remove it", capi.RollVariable, current)
	}
	roll, err := f.nextRoll(current, cluster.exists())
	if err != nil {
		return "", err
	}
	setVariable(topology, capi.RollVariable, string(roll))
	setVariable(topology, capi.BaseVariable, base)
	f.notifyOfRoll(cluster, base+"/"+cmp.Or(cluster.namespace, "NAMESPACE")+"/"+cluster.name, roll, roll != current)

	className := cmp.Or(topology.at("classRef", "name").text(), topology.at("class").text())
	classNamespace := cmp.Or(topology.at("classRef", "namespace").text(), topology.at("classNamespace").text(), cluster.namespace)
	switch class := f.find(classKind, classNamespace, className); {
	case class != nil && class.hasOptedOut():
		return "", fmt.Errorf("%s opts out, so the Cluster cannot get an issuer. %s", class, optOutAdvice)
	case class == nil:
		f.notify("the ClusterClass %.253s is not in the input. Unless it has been through this filter, Cluster API will refuse %s",
			className, cluster)
	}
	return topology.at("version").text(), nil
}

func setVariable(topology node, name, value string) {
	variables := topology.list("variables")
	if variables.item("name", name).isAbsent() {
		variables.put(parseNode("name: %s", name))
	}
	variables.item("name", name).setText(value, "value")
}

// issuerBaseWithClass never changes a base that the Cluster has, because the cluster would roll to a new issuer, and drop the old.
func (f *filter) issuerBaseWithClass(cluster *object, current string) (string, error) {
	if f.UsesClusterBuckets && current == "" {
		return "", fmt.Errorf("with --cluster-buckets its issuer is in a bucket that its class chooses; "+
			"set its variable %s to https://BUCKET.s3.REGION.amazonaws.com", capi.BaseVariable)
	}
	if f.UsesClusterBuckets {
		return current, nil
	}
	base, err := f.issuerBase(cluster)
	if err == nil && current != "" && current != base {
		return "", fmt.Errorf("its variable %s is %.300q, but the settings give %s, and a change would drop its issuer; "+
			"check the settings or, for a new cluster, remove the variable", capi.BaseVariable, current, base)
	}
	return base, err
}

func (f *filter) issuerBase(cluster *object) (string, error) {
	spec := f.awsClusterSpec(cluster)
	return f.IssuerBase(spec.at("s3Bucket", "name").text(), spec.at("region").text())
}

// awsClusterSpec is empty unless the stream has the Cluster's AWSCluster.
func (f *filter) awsClusterSpec(cluster *object) node {
	ref := cluster.at("spec", "infrastructureRef")
	awsCluster := f.find(awsClusterKind, cluster.namespace, ref.at("name").text())
	if awsCluster == nil || ref.at("kind").text() != awsClusterKind.name {
		return node{}
	}
	return awsCluster.at("spec")
}

func (f *filter) notifyOfRoll(cluster *object, issuerURL string, roll Roll, isChanged bool) {
	switch {
	case roll == Accept:
		f.notify("%s will accept %s, and not sign with it yet. When every control-plane machine has been replaced, "+
			"`irsad migrate --member` says so; then filter again with --roll sign", cluster, issuerURL)
	case f.Roll == NewCluster && isChanged:
		f.notify("assuming that %s is new: it will sign with %s from its first boot. "+
			"For a running cluster, do not apply this; pass --roll accept", cluster, issuerURL)
	default:
		f.notify("%s will sign with %s", cluster, issuerURL)
	}
}
