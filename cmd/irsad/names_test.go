package main

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/testkeys"
)

// Each awkward name has the tame one within it.
const tameName = "zq"

var (
	awkwardNames = []string{`zq"x`, "zq'x", "zq\nx: y", "zq\rx", "${zq}", "$(zq)", "`zq`", "-zq", "--zq", `zq\`, "zq #x", "zq;x", "zq: [x", "{{zq}}", "!zq", "&zq", "zq%d", "zq\u2028x"}
	// settingsWith are the shapes of value in which a name may stand.
	settingsWith = []string{"@", "/dir/@", "a/@", "https://example.com/@", "https://@.example.com", "https://[2001:db8::1%25@]", "arn:aws:iam::111122223333:role/@/a", "s3://b-1/@"}
)

// A parser returns the texts of a document, in order, as a program would take them.
type parser func(t *testing.T, document string) []string

func asJSON(t *testing.T, document string) (texts []string) {
	t.Helper()
	if !json.Valid([]byte(document)) {
		t.Fatalf("not JSON:\n%s", document)
	}
	decoder := json.NewDecoder(strings.NewReader(document))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		text, _ := token.(string)
		texts = append(texts, within(t, text)...)
	}
	return texts
}

// asPolicy shows what IAM would take for a variable.
func asPolicy(t *testing.T, document string) (texts []string) {
	t.Helper()
	for _, text := range asJSON(t, document) {
		texts = append(texts, strings.NewReplacer("${$}", "$", "${", "<variable>").Replace(text))
	}
	return texts
}

func asYAML(t *testing.T, document string) (texts []string) {
	t.Helper()
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		texts = append(append(texts, node.ShortTag()), within(t, node.Value)...)
		for _, child := range node.Content {
			walk(child)
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(document)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return texts
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		walk(&root)
	}
}

// within opens a text that is itself a document.
func within(t *testing.T, text string) []string {
	t.Helper()
	if encoded, isData := strings.CutPrefix(text, "data:;base64,"); isData {
		return asYAML(t, string(testkeys.Must(base64.StdEncoding.DecodeString(encoded))))
	}
	switch literal, err := strconv.Unquote(text); {
	case err == nil && text[0] == '"': // in CEL
		return []string{literal}
	case strings.HasPrefix(text, "[default]"):
		return asINI(t, text)
	case strings.HasPrefix(text, "#!/bin/sh"):
		return asShell(t, text)
	case strings.Contains(text, "\nregion: "): // irsad's config file
		return asYAML(t, text)
	}
	return []string{text}
}

func asINI(t *testing.T, document string) (texts []string) {
	t.Helper()
	if err := os.WriteFile("config", []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	profile, err := awsconfig.LoadSharedConfigProfile(t.Context(), "default", func(o *awsconfig.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = []string{"config"}, []string{}
	})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	for p := &profile; p != nil; p = p.Source {
		texts = append(texts, p.RoleARN, p.ExternalID, p.Region, p.WebIdentityTokenFile)
	}
	return append(texts, strconv.Itoa(strings.Count(document, "\n")))
}

// asShell has sh split the lines with a name into words. It runs none of them.
func asShell(t *testing.T, document string) (words []string) {
	t.Helper()
	for line := range strings.Lines(document) {
		if strings.Contains(line, tameName) {
			out, _ := exec.CommandContext(t.Context(), "sh", "-fc", `printf '%s\0' `+strings.TrimSuffix(line, " \\\n")).CombinedOutput()
			words = append(words, strings.Split(string(out), "\x00")...)
		}
	}
	return words
}

type rendering struct {
	line  string
	parse parser
}

func renderings() []rendering {
	const (
		bucket   = " --bucket b-1 --region eu-west-1 --account-id 111122223333"
		node     = bucket + " --binary-url https://a.example.com/b --binary-sha256 0000000000000000000000000000000000000000000000000000000000000000"
		chained  = withRole + " --secret a/b --container c --chain-role-arn arn:aws:iam::444455556666:role/b"
		ownParts = "render apiserver-issuer --issuer-url https://api.example.com --part "
	)
	return []rendering{
		{"render discovery" + bucket, asJSON},
		{"render trust-policy --service-account a/b" + bucket, asPolicy},
		{"render permissions" + bucket, asPolicy},
		{"render admission-policy", asYAML}, {"render admission-policy -o json", asJSON},
		{chained, asINI}, {chained + " --as secret", asYAML}, {chained + " --as patch", asYAML}, {chained + " --as subscription -o json", asJSON},
		{ownParts + "certificate", asShell}, {ownParts + "flags", asShell}, {ownParts + "kubeadmcontrolplane", asYAML},
		{"render ignition" + node, asJSON}, {"render cloud-init" + node, asYAML},
	}
}

func (r rendering) with(t *testing.T, setting string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut strings.Builder
	code = execute(t.Context(), append(strings.Fields(r.line), setting), &out, &errOut)
	return out.String(), errOut.String(), code
}

var flagWithValue = regexp.MustCompile(`(?m)^ +(--[a-z0-9-]+) [A-Z]`)

// TestNamesStayTextInEveryRendering finds each flag whose value reaches the output. An awkward
// name there must be refused, or give the same document as a tame one, but for the name.
func TestNamesStayTextInEveryRendering(t *testing.T) {
	isolate(t)
	covered := []string{"jwks"} // no flag's text reaches it, and FuzzParse covers a file's key IDs
	for _, r := range renderings() {
		help, _, _ := r.with(t, "--help")
		reached := 0
		for _, flag := range flagWithValue.FindAllStringSubmatch(help, -1) {
			shapes := 0
			for _, shape := range settingsWith {
				// A flag that takes the first two shapes takes any text.
				if shapes < 2 && r.keepsNames(t, flag[1], shape) {
					shapes++
				}
			}
			reached += shapes
		}
		if covered = append(covered, strings.Fields(r.line)[1]); reached == 0 {
			t.Errorf("%s: no flag's text reached the output", r.line)
		}
	}
	render, _, _ := newRootCommand(io.Discard).Find([]string{"render"})
	for _, cmd := range render.Commands() {
		if !slices.Contains(covered, cmd.Name()) {
			t.Errorf("add `render %s` to renderings", cmd.Name())
		}
	}
}

// keepsNames reports whether a name in that shape reaches the output.
func (r rendering) keepsNames(t *testing.T, flag, shape string) bool {
	t.Helper()
	setting := func(name string) string { return flag + "=" + strings.Replace(shape, "@", name, 1) }
	stdout, _, code := r.with(t, setting(tameName))
	if code != 0 {
		return false
	}
	tame := r.parse(t, stdout)
	if !strings.Contains(strings.Join(tame, " "), tameName) {
		return false
	}
	for _, name := range awkwardNames {
		stdout, stderr, code := r.with(t, setting(name))
		if code != 0 {
			if !strings.Contains(stderr, flag) || stdout != "" {
				t.Errorf("%s %q: the refusal does not name the flag: %s", r.line, setting(name), stderr)
			}
		} else if diff := differenceBeyond(name, tame, r.parse(t, stdout)); diff != "" {
			t.Errorf("%s %q (-want +got):\n%s", r.line, setting(name), diff)
		}
	}
	return true
}

func differenceBeyond(name string, tame, got []string) string {
	want := slices.Clone(tame)
	for i := range want {
		want[i] = strings.ReplaceAll(want[i], tameName, name)
	}
	return cmp.Diff(want, got)
}

func TestANameThatBreaksOutIsSeen(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		parse          parser
		document, name string
	}{
		{asYAML, "a: zq", "zq #x"}, {asYAML, "a: zq", "zq\nx: y"}, {asJSON, `["zq"]`, `zq","x`}, {asPolicy, `["zq"]`, "${zq}"},
		{asShell, "cd /zq", "${zq}"}, {asINI, "[default]\nregion = zq\n", "zq #x"},
	} {
		if differenceBeyond(c.name, c.parse(t, c.document), c.parse(t, strings.Replace(c.document, tameName, c.name, 1))) == "" {
			t.Errorf("%q passes for text in %q", c.name, c.document)
		}
	}
}
