package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// Refresh reloads the credentials if AWS's config files have changed, or AWS has refused the current ones.
// The SDK itself renews only credentials whose expiry it knows.
// Call it between passes, so that one pass has one caller throughout.
func (s *Session) Refresh(ctx context.Context) {
	if s.parent != nil {
		s.parent.Refresh(ctx)
		return
	}
	digest := sharedFilesDigest()
	s.mu.Lock()
	defer s.mu.Unlock()
	wasRefused := s.refused.Swap(false)
	if digest == s.filesDigest && !wasRefused {
		return
	}
	loaded, err := loadConfig(ctx, s.options.Profile, s.config.Region)
	if err != nil {
		return // A file may be half written, so the current credentials stay until the next pass.
	}
	s.credentials.Store(&loaded.Credentials)
	s.filesDigest = digest
	s.caller = nil
}

// retrieveCredentials hides the output of a credential_process, which the SDK quotes if it cannot parse it.
func (s *Session) retrieveCredentials(ctx context.Context) (aws.Credentials, error) {
	credentials, err := (*s.credentials.Load()).Retrieve(ctx)
	if err != nil && strings.Contains(err.Error(), "parse failed of process output") {
		err = errors.New("the output of credential_process is not valid JSON, and is not shown as it may be secret; " +
			"have it print other messages to stderr")
	}
	return credentials, err
}

func sharedFiles() (configFile, credentialsFile string) {
	configFile = cmp.Or(os.Getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename())
	credentialsFile = cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename())
	return configFile, credentialsFile
}

// refusePipes fails if a shared file is a pipe. The files are read more than once, and the SDK would
// take a drained pipe for an empty file, and silently move on to other credentials.
func refusePipes() error {
	configFile, credentialsFile := sharedFiles()
	for _, path := range []string{configFile, credentialsFile} {
		if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
			return fmt.Errorf("%s: is a pipe, but must be read more than once; name a plain file", path)
		}
	}
	return nil
}

// sharedFilesDigest counts a file that cannot be read as empty, as the SDK does.
func sharedFilesDigest() [sha256.Size]byte {
	configFile, credentialsFile := sharedFiles()
	settings, _ := os.ReadFile(configFile)
	secrets, _ := os.ReadFile(credentialsFile)
	return sha256.Sum256(slices.Concat(settings, []byte{0}, secrets))
}

// badCredentialsCodes are the error codes with which AWS refuses the credentials themselves.
var badCredentialsCodes = []string{"ExpiredToken", "InvalidClientTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"}
