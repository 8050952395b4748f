package main

import (
	"encoding/json"
	"strings"
	"testing"
)

const apiServerIssuer = "render apiserver-issuer --issuer-url https://api.example.com"

func TestAPIServerIssuerGuideContainsEveryPart(t *testing.T) {
	isolate(t)
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	guide, _, _ := irsad(t, apiServerIssuer)
	for _, part := range []string{"rbac", "authentication", "certificate", "flags", "forward", "awscluster"} {
		text, stderr, code := irsad(t, apiServerIssuer+" --part "+part)
		if code != 0 || text == "" || !strings.Contains(words(guide), words(text)) {
			t.Errorf("the guide lacks %s: %s%s", part, text, stderr)
		}
	}
	if strings.Contains(guide, "--service-account-issuer=") || !strings.Contains(guide, "irsad migrate --issuer-url https://api.example.com") {
		t.Errorf("the issuer must be left to migrate:\n%s", guide)
	}
}

func TestKubeadmControlPlaneCarriesTheNodesParts(t *testing.T) {
	isolate(t)
	var patch struct {
		Spec struct {
			KubeadmConfigSpec struct {
				ClusterConfiguration struct {
					APIServer struct {
						ExtraArgs []struct{ Name, Value string }
					}
				}
				Files []struct{ Content string }
			}
		}
	}
	text, _, _ := irsad(t, apiServerIssuer+" --part kubeadmcontrolplane -o json")
	if err := json.Unmarshal([]byte(text), &patch); err != nil {
		t.Fatal(err)
	}
	var got, want string
	for _, arg := range patch.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.ExtraArgs {
		got += "--" + arg.Name + "=" + arg.Value + "\n"
	}
	for _, file := range patch.Spec.KubeadmConfigSpec.Files {
		got += file.Content
	}
	for _, part := range []string{"flags", "authentication", "certificate", "forward"} {
		text, _, _ := irsad(t, apiServerIssuer+" --part "+part)
		want += text
	}
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAPIServerIssuerRefusesWhatCannotWork(t *testing.T) {
	isolate(t)
	checkRefused(t, []example{
		{"render apiserver-issuer", "--issuer-url https://HOST"},
		{"render apiserver-issuer --issuer-url https://203.0.113.7", "public DNS name"},
		{"render apiserver-issuer --issuer-url https://api.internal", "private host"},
		{"render apiserver-issuer --issuer-url https://$(id).a.example", "--issuer-url"},
		{apiServerIssuer + "/prod", "at the root only; use https://api.example.com"},
		{apiServerIssuer + ":6443 --no-iam", "has a port"},
		{apiServerIssuer + ":443", "has a port"},
		{apiServerIssuer + " --bucket b-1", "other ways to host"},
		{apiServerIssuer + " --part roles", "must be rbac, authentication"},
		{apiServerIssuer + " --part=", "must be rbac, authentication"},
		{apiServerIssuer + " --pki-dir pki", "absolute path"},
		{apiServerIssuer + " --pki-dir /a;b", "absolute path"},
		{apiServerIssuer + " --part flags -o json", "leave out -o json"},
	})
}
