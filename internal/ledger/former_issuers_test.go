package ledger

import (
	"slices"
	"testing"
)

func TestEveryFormerURLStaysOnRecord(t *testing.T) {
	l := Ledger{}.MoveTo("https://1", "k").MoveTo("https://2", "k").MoveTo("https://3", "k").MoveTo("https://1", "k")
	var urls []string
	for _, former := range l.FormerIssuers {
		urls = append(urls, former.URL)
	}
	if !slices.Equal(urls, []string{"https://2", "https://3"}) {
		t.Errorf("got %q", urls)
	}
}
