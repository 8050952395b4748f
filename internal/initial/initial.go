// Package initial writes a cluster's first config file, from a look at the cluster and a few answers.
package initial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/issuer"
)

// A Start is all that Write needs.
type Start struct {
	Path   string
	Config config.Config
	// Region is the AWS SDK's, if it has one.
	Region string
	// Installer is "" to have it recognised.
	Installer distro.Name
	// Cluster is nil for one that does not exist yet.
	Cluster *client.Client
	// Account is the ServiceAccount whose token shows the issuer, where no document does.
	Account  kube.ObjectName
	Terminal Terminal
	Fetch    func(context.Context, issuer.Issuer) (issuer.Published, error)
	// Issuer refuses settings that plan would.
	Issuer func(context.Context, config.Config) (issuer.Issuer, error)
}

// A Result is what was found and written.
type Result struct {
	File      string      `json:"file"`
	Installer distro.Name `json:"distro,omitempty"`
	Server    string      `json:"server,omitempty"`
	// SigningIssuer is the one in the cluster's tokens today.
	SigningIssuer string `json:"signing_issuer,omitempty"`
	IssuerURL     string `json:"issuer_url"`
	// RegisterOnly means that someone else hosts the documents.
	RegisterOnly bool   `json:"register_only"`
	Next         []Next `json:"next"`
}

// Write changes nothing but the new file.
func (s Start) Write(ctx context.Context) (Result, error) {
	if _, err := os.Lstat(s.Path); err == nil { // before any question is asked
		return Result{}, s.explain(fs.ErrExist)
	}
	result, err := s.look(ctx)
	if err != nil {
		return result, err
	}
	c, err := s.settle(ctx, result)
	if err != nil {
		return result, err
	}
	iss, err := s.Issuer(ctx, c)
	if err != nil {
		return result, err
	}
	result.IssuerURL, result.RegisterOnly = iss.URL(), !c.Hosts()
	result.Next = nextSteps(result, c, s.Installer)
	settings, err := c.CommentedFile()
	if err != nil {
		return result, err
	}
	return result, s.explain(create(s.Path, append([]byte(heading(result)), settings...)))
}

func (s Start) look(ctx context.Context) (Result, error) {
	result := Result{File: s.Path, Installer: s.Installer}
	if s.Cluster == nil {
		return result, nil
	}
	signs, err := s.Cluster.Signs(ctx)
	if err != nil {
		return result, err
	}
	result.Server, result.Installer = s.Cluster.Place().Server, cmp.Or(s.Installer, signs.Recognise())
	if result.SigningIssuer, err = s.Cluster.FreshIssuer(ctx, s.Account); err != nil {
		return result, fmt.Errorf("the cluster's issuer is not known, as it shows irsad neither its discovery document nor a token: %w", err)
	}
	return result, nil
}

func (s Start) settle(ctx context.Context, found Result) (config.Config, error) {
	switch registers, err := s.registersOnly(ctx, found); {
	case err != nil:
		return s.Config, err
	case registers:
		return s.Config.Answered("issuer-url", found.SigningIssuer)
	}
	return s.Terminal.complete(ctx, s.Config, s.Region)
}

func heading(r Result) string {
	return "# Settings of irsad, for --config. Each key is a flag's name; see `irsad plan --help` for more.\n" +
		"# The issuer is " + r.IssuerURL + "\n# It goes into every token and trust policy, so keep it once it is in use.\n"
}

func create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It holds no secret, and a service may read it.
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // half a file would block the next try
	}
	return err
}

func (s Start) explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s exists, and init never overwrites a file; edit it, or name another with --file", s.Path)
	case err != nil:
		return fmt.Errorf("--file: %w; name a new file in a folder that you can write to", err)
	}
	return nil
}
