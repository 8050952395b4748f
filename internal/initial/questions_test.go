package initial

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/config"
)

func TestOnlyWhatIsMissingIsAsked(t *testing.T) {
	for name, c := range map[string]struct {
		given            config.Config
		sdkRegion, typed string
		account          string
		want, says       string
	}{
		"the defaults":     {account: "111122223333", typed: "\neu-west-1\n\n", want: "oidc-111122223333-eu-west-1-an|eu-west-1||"},
		"another name":     {account: "111122223333", typed: "\neu-west-1\nb-1\n", want: "b-1|eu-west-1||"},
		"no credentials":   {typed: "\neu-west-1\n\nb-1\n", want: "b-1|eu-west-1||", says: "-ACCOUNT-REGION-an"},
		"the SDK's region": {sdkRegion: "us-east-2", typed: "S3\nb-1\n", want: "b-1|us-east-2||"},
		"only the region":  {given: config.Config{Storage: config.Storage{Bucket: "b-1"}}, typed: "eu-west-1\n", want: "b-1|eu-west-1||"},
		"nothing":          {given: config.Config{IssuerURL: "https://a.example"}, want: "|||https://a.example"},
		"serving":          {typed: "serve\n\nhttps://a.example\n", want: "||:443|https://a.example"},
		"a wrong choice":   {typed: "ftp\nhosted\nhttps://a.example\n", want: "|||https://a.example", says: "answer s3, serve or hosted"},
		"a wrong URL":      {typed: "hosted\nhttps://a.example/\n\nhttps://a.example\n", want: "|||https://a.example", says: "ends in a slash"},
		"a wrong bucket":   {sdkRegion: "us-east-2", typed: "s3\nMy Bucket\nb-1\n", want: "b-1|us-east-2||", says: "bare name"},
	} {
		var shown strings.Builder
		c.given.JWKSPath = "keys.json"
		terminal := Terminal{bufio.NewReader(strings.NewReader(c.typed)), &shown}
		accountID := func(context.Context, string) string { return c.account }
		got, err := Start{Terminal: terminal, Config: c.given, Region: c.sdkRegion, AccountID: accountID}.complete(t.Context())
		all := strings.Join([]string{got.Bucket, got.Region, got.Listen, got.IssuerURL}, "|")
		if err != nil || all != c.want || !strings.Contains(shown.String(), c.says) {
			t.Errorf("%s: got %s and %v, after:\n%s", name, all, err, &shown)
		}
	}
}

func TestAQuestionCanGoUnanswered(t *testing.T) {
	_, err := Start{Terminal: Terminal{bufio.NewReader(strings.NewReader("s3\n")), io.Discard}}.complete(t.Context())
	if !errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "--region REGION") {
		t.Errorf("at the end of input: got %v", err)
	}

	silent, writer := io.Pipe()
	defer writer.Close()
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Start{Terminal: Terminal{bufio.NewReader(silent), io.Discard}}.complete(interrupted)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("at Ctrl-C: got %v", err)
	}
}
