// Package initial implements `irsad init`: it inspects a cluster, asks for what is missing, and writes a first config file.
// It also knows the commands that follow. Start with [Start.Write] and [Path].
package initial

import (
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

// A Start holds the inputs of `irsad init`.
type Start struct {
	Path   string
	Config config.Config
	// Region is the AWS SDK's region, if it has one.
	Region string
	// Installer is detected from the cluster if it is "".
	Installer distro.Name
	// Cluster is nil if the cluster does not exist yet.
	Cluster *client.Client
	// Account is the ServiceAccount whose token reveals the issuer, if the API server has no discovery document.
	Account  kube.ObjectName
	Terminal Terminal
	// IsDryRun leaves the file unwritten.
	IsDryRun bool
	// AccountID returns the ID of the user's AWS account, or "" if that cannot be found out.
	AccountID func(ctx context.Context, region string) string
	// Fetch reads an issuer's documents as STS would.
	Fetch func(context.Context, issuer.Issuer) (issuer.Published, error)
	// Issuer returns the issuer that the settings lead to, and refuses the same settings as `irsad plan`.
	Issuer func(context.Context, config.Config) (issuer.Issuer, error)
}

// A Result is what was found and written.
type Result struct {
	File      string      `json:"file"`
	Installer distro.Name `json:"distro,omitempty"`
	Server    string      `json:"server,omitempty"`
	// SigningIssuer is the issuer in the cluster's tokens today.
	SigningIssuer string `json:"signing_issuer,omitempty"`
	IssuerURL     string `json:"issuer_url"`
	// RegisterOnly means that someone else hosts the documents.
	RegisterOnly bool   `json:"register_only"`
	Next         []Next `json:"next"`
	// Content is the text of the file.
	Content string `json:"-"`
}

// Write creates the config file, and changes nothing else.
func (s Start) Write(ctx context.Context) (Result, error) {
	// Checking this first spares the user the questions.
	if _, err := os.Lstat(s.Path); err == nil {
		return Result{}, s.explainFileError(fs.ErrExist)
	}
	result, err := s.inspectCluster(ctx)
	if err != nil {
		return result, err
	}
	settings, err := s.completeSettings(ctx, result)
	if err != nil {
		return result, err
	}
	iss, err := s.Issuer(ctx, settings)
	if err != nil {
		return result, err
	}
	result.IssuerURL = iss.URL()
	result.RegisterOnly = !settings.Hosts()
	result.Next = afterInit(result, settings, s.Installer)

	content, err := settings.CommentedFile()
	if err != nil {
		return result, err
	}
	result.Content = heading(result, settings) + string(content)
	if s.IsDryRun {
		return result, nil
	}
	return result, s.explainFileError(create(s.Path, []byte(result.Content)))
}

func (s Start) inspectCluster(ctx context.Context) (Result, error) {
	result := Result{File: s.Path, Installer: s.Installer}
	if s.Cluster == nil {
		return result, nil
	}
	signs, err := s.Cluster.ClusterInfo(ctx)
	if err != nil {
		return result, err
	}
	result.Server = s.Cluster.Place().Server
	result.Installer = signs.Recognise(s.Installer).Name
	result.SigningIssuer, err = s.Cluster.FreshIssuer(ctx, s.Account)
	if err != nil {
		return result, fmt.Errorf("cannot find the cluster's issuer, because irsad gets neither its discovery document nor a token: %w", err)
	}
	return result, nil
}

func (s Start) completeSettings(ctx context.Context, found Result) (config.Config, error) {
	isUsable, err := s.canUseClusterIssuer(ctx, found)
	if err != nil {
		return s.Config, err
	}
	if isUsable {
		return s.Config.With("issuer-url", found.SigningIssuer)
	}
	return s.complete(ctx)
}

func heading(result Result, settings config.Config) string {
	naming := "The issuer is " + result.IssuerURL
	if settings.IsNamedByCloudFront() {
		naming = "CloudFront assigns the issuer's URL in the first apply, and `irsad status` shows it."
	}
	return "# Settings of irsad, for --config. Each key is a flag's name; `irsad run --help-all` lists them.\n" +
		"# " + naming + "\n" +
		"# It goes into every token and trust policy, so keep it once it is in use.\n"
}

func create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It holds no secret, and a service may read it.
	if err != nil {
		return err
	}
	_, writeErr := file.Write(content)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		_ = os.Remove(path) // A partial file would block the next attempt.
		return err
	}
	return nil
}

func (s Start) explainFileError(err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s exists, and init never overwrites a file; edit it, or name another with --file", s.Path)
	case err != nil:
		return fmt.Errorf("--file: %w; name a new file in a folder that you can write to", err)
	}
	return nil
}
