package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// writeChart packs the chart as `helm package` does, but without the time of packing, so that the archive is reproducible.
func (r *release) writeChart() error {
	files, err := readTree(os.DirFS(filepath.Join(r.source, "deploy", "helm", "irsad")))
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f file) bool { return strings.HasPrefix(f.name, "ci/") })
	for i, f := range files {
		if f.name == "Chart.yaml" {
			files[i].content = bytes.ReplaceAll(f.content, []byte("0.0.0"), []byte(r.version))
		}
		files[i].name = "irsad/" + f.name
	}
	archive, err := r.tar(files)
	if err != nil {
		return err
	}
	archive, err = gzipped(archive)
	if err != nil {
		return err
	}
	return r.write("irsad-"+r.version+".tgz", archive, 0o644)
}
