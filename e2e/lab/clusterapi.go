package lab

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// These modules hold Cluster API's manifests. They are read from the Go module cache, and never linked.
// e2e/clusterapi/go.mod has the same version of the first, for its controllers.
const (
	clusterAPIModule  = "sigs.k8s.io/cluster-api@v1.14.2"
	awsProviderModule = "sigs.k8s.io/cluster-api-provider-aws/v2@v2.13.0"
)

// ClusterAPISourcesEnv names the variable that passes [ClusterAPISources] to a lab in another process, which may have no network.
const ClusterAPISourcesEnv = "E2E_CLUSTER_API"

// ClusterAPISources returns the folders of Cluster API and of its AWS provider.
var ClusterAPISources = sync.OnceValues(func() (clusterAPI, awsProvider string) {
	if folders := filepath.SplitList(os.Getenv(ClusterAPISourcesEnv)); len(folders) == 2 {
		return folders[0], folders[1]
	}
	return downloadModule(clusterAPIModule), downloadModule(awsProviderModule)
})

func downloadModule(module string) (folder string) {
	var downloaded struct{ Dir string }
	result := Run(os.Environ(), "go", "-C", os.TempDir(), "mod", "download", "-json", module)
	if json.Unmarshal([]byte(result.Stdout), &downloaded) != nil || downloaded.Dir == "" {
		panic(result)
	}
	return downloaded.Dir
}

// crdFile returns the file of a CRD, by its plural.
func crdFile(plural string) string {
	clusterAPI, awsProvider := ClusterAPISources()
	folders := []string{awsProvider}
	for _, each := range managers {
		folders = append(folders, filepath.Join(clusterAPI, each.folder))
	}
	for _, folder := range folders {
		if files := must(filepath.Glob(filepath.Join(folder, "config/crd/bases", "*_"+plural+".yaml"))); len(files) > 0 {
			return files[0]
		}
	}
	panic("there is no CRD of " + plural)
}

const crdPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// InstallClusterAPI installs real CRDs by their plurals, such as "clusters". No controller or webhook runs for them.
func (c *Cluster) InstallClusterAPI(plurals ...string) {
	for _, plural := range plurals {
		file := crdFile(plural)
		answer := c.Call(http.MethodPost, crdPath, string(must(yaml.YAMLToJSON(must(os.ReadFile(file))))))
		if answer.Status != http.StatusCreated {
			panic(answer.Body)
		}
		group, _, _ := strings.Cut(filepath.Base(file), "_")
		check(c.Await("the CRD of "+plural, func() bool {
			return c.Call(http.MethodGet, "/apis/"+group+"/v1beta2/"+plural, "").Status == http.StatusOK
		}))
	}
}
