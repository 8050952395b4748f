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

// plainName needs no escaping in any format. Each of specialNames contains it, beside characters that some format interprets.
const plainName = "zq"

var (
	specialNames = []string{
		`zq"x`, "zq'x", "zq\nx: y", "zq\rx", "${zq}", "$(zq)", "`zq`", "-zq", "--zq",
		`zq\`, "zq #x", "zq;x", "zq: [x", "{{zq}}", "!zq", "&zq", "zq%d", "zq\u2028x",
	}
	// valueShapes are the forms of a flag's value, with @ in the place of the name.
	valueShapes = []string{
		"@", "/dir/@", "a/@", "https://example.com/@", "https://@.example.com", "https://[2001:db8::1%25@]",
		"arn:aws:iam::111122223333:role/@/a", "s3://b-1/@",
	}
)

// A parser returns the strings in a document, in order, as the program that reads it would see them.
type parser func(t *testing.T, document string) []string

func asJSON(t *testing.T, document string) (texts []string) {
	t.Helper()
	if !json.Valid([]byte(document)) {
		t.Fatalf("not JSON:\n%s", document)
	}
	decoder := json.NewDecoder(strings.NewReader(document))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		text, _ := token.(string)
		texts = append(texts, parseNested(t, text)...)
	}
	return texts
}

// asPolicy is asJSON, but marks what IAM would read as a policy variable.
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
		texts = append(append(texts, node.ShortTag()), parseNested(t, node.Value)...)
		for _, child := range node.Content {
			walk(child)
		}
	}
	decoder := yaml.NewDecoder(strings.NewReader(document))
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return texts
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		walk(&root)
	}
}

// parseNested parses a string that is itself a document, and returns any other string as it is.
func parseNested(t *testing.T, text string) []string {
	t.Helper()
	if encoded, isData := strings.CutPrefix(text, "data:;base64,"); isData {
		return asYAML(t, string(testkeys.Must(base64.StdEncoding.DecodeString(encoded))))
	}
	literal, err := strconv.Unquote(text)
	switch {
	case err == nil && text[0] == '"': // This is a string literal in CEL.
		return []string{literal}
	case strings.HasPrefix(text, "[default]"):
		return asINI(t, text)
	case strings.HasPrefix(text, "#!/bin/sh"):
		return asShell(t, text)
	case strings.Contains(text, "\n[Service]\n"):
		return asUnit(t, text)
	case strings.Contains(text, "\nregion: "): // This is irsad's config file.
		return asYAML(t, text)
	}
	return []string{text}
}

var quotedWord = regexp.MustCompile(`"([^"\\\n]|\\.)*"`)

// asUnit returns the quoted words of a systemd unit, and then the rest. It marks what systemd would expand in those words.
func asUnit(_ *testing.T, document string) (texts []string) {
	expand := strings.NewReplacer("%%", "%", "$$", "$", "%", "<specifier>", "$", "<variable>")
	for _, word := range quotedWord.FindAllString(document, -1) {
		texts = append(texts, expand.Replace(testkeys.Must(strconv.Unquote(word))))
	}
	return append(texts, quotedWord.ReplaceAllString(document, ""))
}

func asINI(t *testing.T, document string) (texts []string) {
	t.Helper()
	if err := os.WriteFile("config", []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	profile, err := awsconfig.LoadSharedConfigProfile(t.Context(), "default", func(o *awsconfig.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{"config"}
		o.CredentialsFiles = []string{}
	})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	for p := &profile; p != nil; p = p.Source {
		texts = append(texts, p.RoleARN, p.ExternalID, p.Region, p.WebIdentityTokenFile)
	}
	return append(texts, strconv.Itoa(strings.Count(document, "\n")))
}

// asShell has sh split each line that contains the name into words, by passing the line to printf as arguments.
func asShell(t *testing.T, document string) (words []string) {
	t.Helper()
	for line := range strings.Lines(document) {
		if strings.Contains(line, plainName) {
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
	const bucket = " --bucket b-1 --region eu-west-1 --account-id 111122223333"
	node := bucket + " --binary-url https://a.example.com/b --binary-sha256 " + strings.Repeat("0", 64)
	const (
		chained    = withRole + " --secret a/b --container c --chain-role-arn arn:aws:iam::444455556666:role/b"
		issuerPart = "render apiserver-issuer --issuer-url https://api.example.com --part "
	)
	return []rendering{
		{"render discovery" + bucket, asJSON},
		{"render trust-policy --service-account a/b" + bucket, asPolicy},
		{"render permissions" + bucket, asPolicy},
		{"render permissions --for roles --path k8s --permissions-boundary arn:aws:iam::111122223333:policy/b", asPolicy},
		{"render ecr-credential-provider", asYAML},
		{"render admission-policy --api-version v1", asYAML}, // Without a version, it would ask the --server that the test names.,
		{"render admission-policy --api-version v1 -o json", asJSON},
		{chained, asINI},
		{chained + " --as secret", asYAML},
		{chained + " --as patch", asYAML},
		{chained + " --as subscription -o json", asJSON},
		{issuerPart + "certificate", asShell}, {issuerPart + "flags", asShell}, {issuerPart + "kubeadmcontrolplane", asYAML},
		{"render cluster-api --image a:1" + bucket, asYAML},
		{"render helm-values" + bucket, asYAML},
		{"render ignition" + node, asJSON},
		{"render cloud-init" + node, asYAML},
	}
}

// run gives every command the manifests that `render cluster-api` reads from stdin.
func (r rendering) run(t *testing.T, setting string) (stdout, stderr string, code int) {
	t.Helper()
	const manifests = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a}, spec: {topology: {class: b}}}`
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	testkeys.Must(writer.WriteString(manifests))
	_ = writer.Close()
	defer func(usual *os.File) { os.Stdin = usual }(os.Stdin)
	os.Stdin = reader
	return irsad(t, r.line, setting)
}

var flagWithValue = regexp.MustCompile(`(?m)^ +(--[a-z0-9-]+) [A-Z]`)

// TestNamesAreEscapedInEveryRendering finds each flag whose value reaches the output. A name with special
// characters must be refused there, or give the same document as a plain name does, apart from the name itself.
func TestNamesAreEscapedInEveryRendering(t *testing.T) {
	isolate(t)
	covered := []string{"jwks"} // No flag's text reaches a JWKS, and FuzzParse covers the key IDs in a file.
	for _, r := range renderings() {
		help, _, _ := irsad(t, r.line, "--help-all")
		reached := 0
		for _, flag := range flagWithValue.FindAllStringSubmatch(help, -1) {
			shapes := 0
			for _, shape := range valueShapes {
				// A flag that takes the first two shapes takes any text.
				if shapes == 2 {
					break
				}
				reachesOutput := r.checkEscaping(t, flag[1], shape)
				if reachesOutput {
					shapes++
				}
			}
			reached += shapes
		}
		covered = append(covered, strings.Fields(r.line)[1])
		if reached == 0 {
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

// checkEscaping reports whether a name in the flag's value reaches the output. If it does, each special name is checked too.
func (r rendering) checkEscaping(t *testing.T, flag, shape string) bool {
	t.Helper()
	setting := func(name string) string { return flag + "=" + strings.Replace(shape, "@", name, 1) }
	stdout, _, code := r.run(t, setting(plainName))
	if code != 0 {
		return false
	}
	plain := r.parse(t, stdout)
	if !strings.Contains(strings.Join(plain, " "), plainName) {
		return false
	}
	for _, name := range specialNames {
		stdout, stderr, code := r.run(t, setting(name))
		if code != 0 {
			if !strings.Contains(stderr, flag) || stdout != "" {
				t.Errorf("%s %q: the refusal does not name the flag: %s", r.line, setting(name), stderr)
			}
		} else if diff := diffApartFromName(name, plain, r.parse(t, stdout)); diff != "" {
			t.Errorf("%s %q (-want +got):\n%s", r.line, setting(name), diff)
		}
	}
	return true
}

func diffApartFromName(name string, plain, got []string) string {
	want := slices.Clone(plain)
	for i := range want {
		want[i] = strings.ReplaceAll(want[i], plainName, name)
	}
	return cmp.Diff(want, got)
}

func TestAnUnescapedNameIsNoticed(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		parse          parser
		document, name string
	}{
		{asYAML, "a: zq", "zq #x"}, {asYAML, "a: zq", "zq\nx: y"}, {asJSON, `["zq"]`, `zq","x`}, {asPolicy, `["zq"]`, "${zq}"},
		{asShell, "cd /zq", "${zq}"}, {asINI, "[default]\nregion = zq\n", "zq #x"}, {asUnit, `ExecStart=ls "zq"`, "zq%d"},
	} {
		if diffApartFromName(c.name, c.parse(t, c.document), c.parse(t, strings.Replace(c.document, plainName, c.name, 1))) == "" {
			t.Errorf("%q passes for text in %q", c.name, c.document)
		}
	}
}
