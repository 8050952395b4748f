package distro

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// MayBeWriting reports whether an error from reading a key file could mean that this installer is still writing the file.
// It is false if n is "", since no installer is then known to write there.
func (n Name) MayBeWriting(err error) bool { return n != "" && !errors.Is(err, fs.ErrPermission) }

// A Layout says where one installer keeps its files on a control-plane node.
type Layout struct {
	Name Name
	// KeyFile is the file that has every key that the API server accepts.
	KeyFile string
	// Kubeconfig is "" if the installer leaves no administrator's kubeconfig on the node.
	Kubeconfig string
}

var layouts = []Layout{
	{Kubeadm, "/etc/kubernetes/pki/sa.pub", "/etc/kubernetes/admin.conf"},
	{Kind, "/etc/kubernetes/pki/sa.pub", "/etc/kubernetes/admin.conf"},
	{Kubespray, "/etc/kubernetes/ssl/sa.pub", "/etc/kubernetes/admin.conf"},
	{K3s, "/var/lib/rancher/k3s/server/tls/service.key", "/etc/rancher/k3s/k3s.yaml"},
	{RKE2, "/var/lib/rancher/rke2/server/tls/service.key", "/etc/rancher/rke2/rke2.yaml"},
	{RKE1, "/etc/kubernetes/ssl/kube-service-account-token-key.pem", ""},
	{K0s, "/var/lib/k0s/pki/sa.pub", "/var/lib/k0s/pki/admin.conf"},
	{MicroK8s, "/var/snap/microk8s/current/certs/serviceaccount.key", "/var/snap/microk8s/current/credentials/client.config"},
	{KOps, "/srv/kubernetes/kube-apiserver/service-account.pub", ""},
}

// Names returns every name that Find accepts.
func Names() []Name {
	names := []Name{Auto}
	for _, layout := range layouts {
		names = append(names, layout.Name)
	}
	return names
}

// ErrNotFound means that Auto found no key file. An installer may yet write one.
var ErrNotFound = errors.New("--distro auto found no control plane's key file on this machine")

// Find returns the layout of the named installer, whether or not its files exist yet.
// For Auto, it looks for the key files in root, which is the machine's root directory.
func Find(root fs.FS, name Name) (Layout, error) {
	if i := slices.IndexFunc(layouts, func(l Layout) bool { return l.Name == name }); i >= 0 {
		return layouts[i], nil
	}
	found, denied := findOnDisk(root)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		// Guessing could publish a former cluster's key, which may be in anyone's hands by now.
		return Layout{}, fmt.Errorf("--distro auto found the keys of both %s (%s) and %s (%s), "+
			"and one may be left from an old cluster; name the right one with --distro",
			found[0].Name, found[0].KeyFile, found[1].Name, found[1].KeyFile)
	case denied != "":
		return Layout{}, fmt.Errorf("--distro auto has no permission to look at %s; run as root, or through the systemd unit", denied)
	}
	return Layout{}, fmt.Errorf("%w; run on a control-plane node, or pass --key and --kubeconfig", ErrNotFound)
}

// findOnDisk returns the layouts whose key file exists, and a key file that it had no permission to look for, if any.
// It counts a file once even if several layouts lead to it, as through Kubespray's symbolic link.
func findOnDisk(root fs.FS) (found []Layout, denied string) {
	var files []fs.FileInfo
	for _, layout := range layouts {
		file, err := fs.Stat(root, strings.TrimPrefix(layout.KeyFile, "/"))
		if errors.Is(err, fs.ErrPermission) {
			denied = layout.KeyFile
		}
		if err == nil && !slices.ContainsFunc(files, func(other fs.FileInfo) bool { return os.SameFile(file, other) }) {
			found = append(found, layout)
			files = append(files, file)
		}
	}
	return found, denied
}
