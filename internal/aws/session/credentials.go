package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// Refresh takes up credentials that were renewed in AWS's files, and drops ones
// that AWS has refused. The SDK renews only those whose expiry it knows. Call it
// between passes, so that the caller is the same throughout each.
func (s *Session) Refresh(ctx context.Context) {
	if s.parent != nil {
		s.parent.Refresh(ctx)
		return
	}
	files := sharedFilesDigest()
	s.mu.Lock()
	defer s.mu.Unlock()
	if wasRefused := s.refused.Swap(false); files == s.files && !wasRefused {
		return
	}
	// A half-written file leaves the credentials as they are, until the next pass.
	if loaded, err := load(ctx, s.options.Profile, s.config.Region); err == nil {
		s.credentials.Store(&loaded.Credentials)
		s.files, s.caller = files, nil
	}
}

func (s *Session) retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := (*s.credentials.Load()).Retrieve(ctx)
	if err != nil && strings.Contains(err.Error(), "parse failed of process output") { // the SDK goes on to quote it
		err = errors.New("what credential_process printed is not shown, and is not JSON alone; have it print messages to stderr")
	}
	return credentials, err
}

func sharedFiles() (settings, secrets string) {
	return cmp.Or(os.Getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename()),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename())
}

func sharedFilesDigest() (digest [sha256.Size]byte) {
	if checkFiles() != nil {
		return digest
	}
	// A file that cannot be read counts as empty, as it does for the SDK.
	settingsFile, secretsFile := sharedFiles()
	settings, _ := os.ReadFile(settingsFile)
	secrets, _ := os.ReadFile(secretsFile)
	return sha256.Sum256(slices.Concat(settings, []byte{0}, secrets))
}

func refusesCredentials(code string) bool {
	return slices.Contains([]string{"ExpiredToken", "InvalidClientTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"}, code)
}
