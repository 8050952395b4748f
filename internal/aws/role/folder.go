package role

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// A Set is the roles of a folder, under the name that each of them records in a tag.
type Set struct {
	Name  string
	Specs []Spec
	// Files counts the files that were read.
	Files int

	// isNameImplied is whether the name is only the folder's, which another folder may have too.
	isNameImplied bool
	// folder is the folder's name, as a tag can hold it.
	folder string
}

// A Folder says how to read a folder of role files.
type Folder struct {
	Dir string
	// SetName is "" for the folder's own name.
	SetName string
	Cluster Cluster
	Rules   Rules
}

var notInSetName = regexp.MustCompile(`[^\w.:/=+@-]`)

// Read reads and checks every YAML file in and below the folder. It makes no call. Its error has a line for each mistake.
func (f Folder) Read() (Set, error) {
	set := Set{Name: f.SetName, isNameImplied: f.SetName == ""}
	absolute, err := filepath.Abs(f.Dir)
	if err != nil {
		return set, err
	}
	set.folder = notInSetName.ReplaceAllString(filepath.Base(absolute), "_")
	set.Name = cmp.Or(set.Name, set.folder)
	if len(set.Name) > 256 || notInSetName.MatchString(set.Name) {
		return set, fmt.Errorf("the set cannot be named %.300q; pass --set with at most 256 letters, digits and _.:/=+@-", set.Name)
	}
	files, err := f.yamlFiles()
	if err != nil {
		return set, err
	}
	set.Files = len(files)
	reader := newFileReader(f.Cluster)
	for _, file := range files {
		reader.read(filepath.Join(f.Dir, file), func(spec *Spec) error { return f.Rules.impose(spec, file, f.Cluster) })
	}
	set.Specs, err = reader.result()
	if err == nil && len(set.Specs) == 0 {
		return set, fmt.Errorf("%s has no role in any .yaml or .yml file; check the path. To remove a set's last role, use `irsad role delete`",
			f.Dir)
	}
	return set, err
}

// yamlFiles returns paths within the folder. It passes over hidden files and folders, as Git and editors keep their own there.
func (f Folder) yamlFiles() (files []string, err error) {
	if info, err := os.Stat(f.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is no folder; check the path, or give a single file to `irsad role create --file`", f.Dir)
	}
	root := os.DirFS(f.Dir)
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		isHidden := name != "." && strings.HasPrefix(path.Base(name), ".")
		extension := strings.ToLower(path.Ext(name))
		switch {
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case isHidden:
		case err != nil || entry.IsDir():
			return err
		case extension == ".yaml" || extension == ".yml":
			files = append(files, name)
		case entry.Type()&fs.ModeSymlink != 0:
			// If its roles were passed over, --prune would remove them.
			if target, err := fs.Stat(root, name); err != nil || target.IsDir() {
				return errors.New(name + " is a link to a folder or to nothing, which irsad does not follow; move the files here")
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Dir, err)
	}
	return files, nil
}
