package manifests

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	clusterapi "github.com/irsad/irsad/deploy/cluster-api"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/distro"
)

// injectionLabel has the Cluster's name as its value. Each Cluster gets an add-on of its own, as the clusters of one namespace
// may differ in their region and in when they upgrade, and deleting one's manifests must leave the others their webhook.
const injectionLabel = "irsad.dev/injection"

// firstWithValidatingPolicy is the minor version of Kubernetes that the add-on's ValidatingAdmissionPolicy needs.
const firstWithValidatingPolicy = 30

const addOnKey = "injection.yaml"

// addWebhook adds a ClusterResourceSet and its ConfigMap.
// It keeps the user's edits of an earlier one, and changes only what the options name.
func (f *filter) addWebhook(cluster *object, version string) error {
	if (distro.ClusterInfo{Version: version}).Before(firstWithValidatingPolicy) {
		return fmt.Errorf("the add-on needs Kubernetes 1.30, and not %.40s; leave out --image, and install the webhook with the chart", version)
	}
	name := cluster.name + "-irsad-injection"
	cluster.setText(cluster.name, "metadata", "labels", injectionLabel)
	region := f.podRegion(cluster)
	text := strings.NewReplacer("${IRSAD_IMAGE_REPOSITORY}:${IRSAD_VERSION}", f.Image, "${AWS_REGION}", region).Replace(clusterapi.ResourceSet)
	_, configMapText, _ := strings.Cut(text, "\n---\n")

	if f.find(resourceSetKind, cluster.namespace, name) == nil {
		set := parseNode("apiVersion: %s/%s\nkind: %s", resourceSetKind.group, cluster.version, resourceSetKind.name)
		f.addNamed(set, cluster.namespace, name)
		set.setText("Reconcile", "spec", "strategy")
		set.setText(cluster.name, "spec", "clusterSelector", "matchLabels", injectionLabel)
		resource := parseNode("kind: ConfigMap")
		resource.setText(name, "name")
		set.list("spec", "resources").put(resource)
	}
	if existing := f.find(configMapKind, cluster.namespace, name); existing != nil {
		return f.updateAddOn(existing)
	}
	configMap := parseNode("apiVersion: v1\nkind: ConfigMap")
	f.addNamed(configMap, cluster.namespace, name)
	configMap.set(parseNode("%s", configMapText).at("data"), "data")
	f.notify("the webhook of %s will give pods %s", cluster, describeRegion(region))
	return nil
}

func (f *filter) addNamed(root node, namespace, name string) {
	root.setText(name, "metadata", "name")
	if namespace != "" {
		root.setText(namespace, "metadata", "namespace")
	}
	f.add(root)
}

// These match the webhook's image and its region in the add-on's manifests. The second group is the value.
var (
	webhookImage  = regexp.MustCompile(`(?m)^( +- name: webhook\n +image: )(.*)$`)
	webhookRegion = regexp.MustCompile(`(?m)^( +- name: IRSAD_AWS_DEFAULT_REGION\n +value: )(.*)$`)
)

func (f *filter) updateAddOn(configMap *object) error {
	manifests := configMap.at("data", addOnKey)
	for place, value := range map[*regexp.Regexp]string{webhookImage: f.Image, webhookRegion: f.PodRegion} {
		found := place.FindStringSubmatch(manifests.text())
		switch {
		case value == "":
		case found == nil:
			return fmt.Errorf("%s has no place for %s as irsad wrote it; set that there yourself, or remove the ConfigMap from the input",
				configMap, value)
		case strings.Trim(found[2], `"'`) != value:
			manifests.replace(textNode(place.ReplaceAllString(manifests.text(), `${1}"`+value+`"`)))
			f.notify("%s now has %s. To get the rest of this release's add-on too, remove it from the input", configMap, value)
		}
	}
	return nil
}

// podRegion also goes by a variable named region, which the AWS provider's own classes have.
func (f *filter) podRegion(cluster *object) string {
	variable := cluster.at("spec", "topology", "variables").item("name", "region")
	own := cmp.Or(f.awsClusterSpec(cluster).at("region").text(), variable.at("value").text())
	if !session.IsRegionCode(own) {
		own = ""
	}
	return cmp.Or(f.PodRegion, own, f.FleetRegion)
}

func describeRegion(region string) string {
	if region == "" {
		return "no region; pass --aws-default-region to give them one"
	}
	return "the region " + region + "; --aws-default-region chooses another"
}
