package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnswerOfATenantsServerStaysOutOfItsEvents(t *testing.T) {
	f := newFleet(t)
	server := "https://" + theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "PRIVATE", http.StatusForbidden)
	}))
	m := f.member("a", "prod").withKey().withKubeconfig(server, "token: inline").create()
	d := f.startDaemon()
	m.awaitEvent(d, "refused to show")
	said := f.call(http.MethodGet, "/api/v1/namespaces/"+m.namespace+"/events", "") + f.call(http.MethodGet, m.path(), "") + d.Output()
	if strings.Contains(said, "PRIVATE") {
		t.Errorf("the server's answer is in:\n%s", said)
	}
}
