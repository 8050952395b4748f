package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube"
)

const hintRenderConfig = "`irsad render aws-config --as secret` prints a correct config file."

// checkConfigFile reports what readConfigFile found before the first check ran.
func (c *checker) checkConfigFile(context.Context) Check {
	if c.workload == nil {
		return skip(noPod)
	}
	if !c.workload.usesConfigFile() {
		return skip("the pod does not take its role from an AWS config file")
	}
	return c.workload.config.result
}

// readConfigFile reads the container's AWS config file from the Secret or ConfigMap that is mounted there.
func (c *checker) readConfigFile(ctx context.Context, w *workload) *configFile {
	mounts := w.mountsAbove(w.configPath())
	if len(mounts) == 0 {
		result := warn("cannot tell what is in %.300q, because no volume is mounted above it", w.configPath()).
			withFix("Unless the image contains that file, mount its Secret there.")
		return &configFile{result: result}
	}
	content, result := c.readMountedFile(ctx, w.pod.Namespace, mounts[0])
	if result.Status != Pass {
		return &configFile{result: result}
	}
	sectionOf := configSection
	if w.envValue("AWS_CONFIG_FILE") == "" {
		sectionOf = credentialsSection
	}
	return followProfiles(parseINI(content), cmp.Or(w.envValue("AWS_PROFILE"), "default"), sectionOf)
}

// readMountedFile returns the file's content with a Check that passes, or else a Check that says why it cannot be read.
func (c *checker) readMountedFile(ctx context.Context, namespace string, file mountedFile) ([]byte, Check) {
	var (
		resource string
		name     string
		items    []corev1.KeyToPath
		data     map[string][]byte
		err      error
	)
	switch {
	case file.volume.Secret != nil:
		resource = "secrets"
		name = file.volume.Secret.SecretName
		items = file.volume.Secret.Items
		data, err = c.readSecretData(ctx, kube.ObjectName{Namespace: namespace, Name: name})
	case file.volume.ConfigMap != nil:
		resource = "configmaps"
		name = file.volume.ConfigMap.Name
		items = file.volume.ConfigMap.Items
		data, err = c.readConfigMapData(ctx, kube.ObjectName{Namespace: namespace, Name: name})
	default:
		return nil, warn("cannot tell what is in the config file, because its volume %s is neither a Secret nor a ConfigMap", file.volume.Name).
			withFix("Pass the file's role as --role-arn.")
	}
	if err != nil {
		return nil, skip("%v", err)
	}
	if data == nil {
		return nil, fail("the pod mounts %s/%s, which does not exist", resource, name).withFix("Create it. " + hintRenderConfig)
	}
	files := volumeFiles(data, items)
	content, exists := files[file.name]
	if !exists {
		return nil, fail("expected the file %.100q in %s/%s, but it has %.300q", file.name, resource, name, slices.Sorted(maps.Keys(files))).
			withFix("Rename the key to that file name, or correct the variable that names the file.")
	}
	return content, Check{Status: Pass}
}

// volumeFiles returns the files of a volume by their paths. A volume with items has only those keys, under the items' paths.
func volumeFiles(data map[string][]byte, items []corev1.KeyToPath) map[string][]byte {
	if len(items) == 0 {
		return data
	}
	files := map[string][]byte{}
	for _, item := range items {
		files[item.Path] = data[item.Key]
	}
	return files
}

// readSecretData returns a nil map only if there is an error, or no such Secret.
func (c *checker) readSecretData(ctx context.Context, name kube.ObjectName) (map[string][]byte, error) {
	secret, err := readObject[corev1.Secret](ctx, c.Cluster, "secrets", name)
	if secret == nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	return data, nil
}

// readConfigMapData returns a nil map only if there is an error, or no such ConfigMap.
func (c *checker) readConfigMapData(ctx context.Context, name kube.ObjectName) (map[string][]byte, error) {
	configMap, err := readObject[corev1.ConfigMap](ctx, c.Cluster, "configmaps", name)
	if configMap == nil {
		return nil, err
	}
	data := map[string][]byte{}
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return data, nil
}
