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

// clusterAPISources returns the folders of Cluster API's CRDs. They are read from the Go module cache, and never linked.
var clusterAPISources = sync.OnceValue(func() (patterns []string) {
	for module, folders := range map[string][]string{
		"sigs.k8s.io/cluster-api@v1.14.2":                 {"core", "bootstrap/kubeadm", "controlplane/kubeadm"},
		"sigs.k8s.io/cluster-api-provider-aws/v2@v2.13.0": {"."},
	} {
		var downloaded struct{ Dir string }
		result := Run(os.Environ(), "go", "-C", os.TempDir(), "mod", "download", "-json", module)
		if json.Unmarshal([]byte(result.Stdout), &downloaded) != nil || downloaded.Dir == "" {
			panic(result)
		}
		for _, folder := range folders {
			patterns = append(patterns, filepath.Join(downloaded.Dir, folder, "config", "crd", "bases"))
		}
	}
	return patterns
})

const crdPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// InstallClusterAPI installs real CRDs by their plurals, such as "clusters". No controller or webhook runs for them.
func (c *Cluster) InstallClusterAPI(plurals ...string) {
	for _, plural := range plurals {
		var files []string
		for _, folder := range clusterAPISources() {
			files = append(files, must(filepath.Glob(filepath.Join(folder, "*_"+plural+".yaml")))...)
		}
		answer := c.Call(http.MethodPost, crdPath, string(must(yaml.YAMLToJSON(must(os.ReadFile(files[0]))))))
		if answer.Status != http.StatusCreated {
			panic(answer.Body)
		}
		group, _, _ := strings.Cut(filepath.Base(files[0]), "_")
		check(c.Await("the CRD of "+plural, func() bool {
			return c.Call(http.MethodGet, "/apis/"+group+"/v1beta2/"+plural, "").Status == http.StatusOK
		}))
	}
}
