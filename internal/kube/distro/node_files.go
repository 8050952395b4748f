// Package distro knows where each Kubernetes installer keeps the service-account
// key and an administrator's kubeconfig on a control-plane node.
package distro

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// A Name is an installer's, or Auto.
type Name string

// Auto stands for the one installer whose key file is on this machine.
const Auto Name = "auto"

// MayBeWriting reports whether the error from a key file could mean that this
// installer was caught in the middle of writing it. It is false with no installer.
func (n Name) MayBeWriting(err error) bool { return n != "" && !errors.Is(err, fs.ErrPermission) }

// A Layout is one installer's files.
type Layout struct {
	Name Name
	// KeyFile is the one with every key that the API server accepts.
	KeyFile string
	// Kubeconfig is "" where the installer leaves no administrator's on the node.
	Kubeconfig string
}

var layouts = []Layout{
	{"kubeadm", "/etc/kubernetes/pki/sa.pub", "/etc/kubernetes/admin.conf"},
	{"kind", "/etc/kubernetes/pki/sa.pub", "/etc/kubernetes/admin.conf"},
	{"kubespray", "/etc/kubernetes/ssl/sa.pub", "/etc/kubernetes/admin.conf"},
	{"k3s", "/var/lib/rancher/k3s/server/tls/service.key", "/etc/rancher/k3s/k3s.yaml"},
	{"rke2", "/var/lib/rancher/rke2/server/tls/service.key", "/etc/rancher/rke2/rke2.yaml"},
	{"rke1", "/etc/kubernetes/ssl/kube-service-account-token-key.pem", ""},
	{"k0s", "/var/lib/k0s/pki/sa.pub", "/var/lib/k0s/pki/admin.conf"},
	{"microk8s", "/var/snap/microk8s/current/certs/serviceaccount.key", "/var/snap/microk8s/current/credentials/client.config"},
	{"kops", "/srv/kubernetes/kube-apiserver/service-account.pub", ""},
}

// Names returns all that Find takes.
func Names() []Name {
	names := []Name{Auto}
	for _, layout := range layouts {
		names = append(names, layout.Name)
	}
	return names
}

// ErrNotFound means that Auto found no key file. An installer may yet write one.
var ErrNotFound = errors.New("--distro auto found no control plane's key file on this machine")

// Find returns a named layout whether or not its files exist yet. root is the machine's.
func Find(root fs.FS, name Name) (Layout, error) {
	if i := slices.IndexFunc(layouts, func(l Layout) bool { return l.Name == name }); i >= 0 {
		return layouts[i], nil
	}
	found, denied := present(root)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		// A former cluster's key may be in anyone's hands by now.
		return Layout{}, fmt.Errorf("--distro auto found the keys of both %s (%s) and %s (%s), and one may be left from an old cluster; name the right one with --distro",
			found[0].Name, found[0].KeyFile, found[1].Name, found[1].KeyFile)
	case denied != "":
		return Layout{}, fmt.Errorf("--distro auto may not look at %s; run as root, or through the systemd unit", denied)
	}
	return Layout{}, fmt.Errorf("%w; run on a control-plane node, or pass --key and --kubeconfig", ErrNotFound)
}

// present counts one file once, under however many names it is found.
func present(root fs.FS) (found []Layout, denied string) {
	var files []fs.FileInfo
	for _, layout := range layouts {
		file, err := fs.Stat(root, strings.TrimPrefix(layout.KeyFile, "/"))
		if errors.Is(err, fs.ErrPermission) {
			denied = layout.KeyFile
		}
		if err == nil && !slices.ContainsFunc(files, func(other fs.FileInfo) bool { return os.SameFile(file, other) }) {
			found, files = append(found, layout), append(files, file)
		}
	}
	return found, denied
}
