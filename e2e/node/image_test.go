//go:build node && linux

package node

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
)

// registry is the one that the manual names. Nothing is ever pulled from it.
const registry = "registry.example.com/"

// An image has one layer. There is no container engine to build it with.
type image struct {
	name    string
	files   []imageFile
	command []string
	env     []string
}

// An imageFile is a program at name in the image, copied from source on this machine.
type imageFile struct{ name, source string }

type tarEntry struct {
	name    string
	content []byte
}

func (img image) build() (config, layer []byte) {
	var programs []tarEntry
	for _, file := range img.files {
		programs = append(programs, tarEntry{file.name, must(os.ReadFile(file.source))})
	}
	layer = tarOf(programs...)
	config = fmt.Appendf(nil, `{"architecture": "amd64", "os": "linux", "config": {"Entrypoint": %s, "Env": %s},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		must(json.Marshal(img.command)), must(json.Marshal(img.env)), sha256.Sum256(layer))
	return config, layer
}

// writeImage writes an archive as `docker save` does, for `ctr images import`.
func writeImage(path string, img image) {
	config, layer := img.build()
	manifest := fmt.Sprintf(`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, registry+img.name)
	archive := tarOf(tarEntry{"manifest.json", []byte(manifest)}, tarEntry{"config.json", config}, tarEntry{"layer.tar", layer})
	check(os.WriteFile(path, archive, 0o600))
}

func tarOf(entries ...tarEntry) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		check(writer.WriteHeader(&tar.Header{Name: entry.name, Mode: 0o755, Size: int64(len(entry.content))}))
		must(writer.Write(entry.content))
	}
	check(writer.Close())
	return archive.Bytes()
}
