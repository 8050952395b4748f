package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/e2e/lab"
)

// awkwardText is text that must stay text in YAML, JSON, a unit and a shell.
const awkwardText = `"';#{a}:[b]|*&!%41`

func TestIgnitionNodeAppliesOnceItsControlPlaneIsUp(t *testing.T) {
	s := newScenario(t, append(forNodes, "ignition-validate")...).inBucket()
	apiProxy := s.withCluster(sharedCluster())
	checksum := fmt.Sprintf("%x", sha256.Sum256(read(binary)))
	rendered := s.irsad("render", "ignition", "--audience", awkwardText, "--wait", "9m",
		"--binary-url", "https://files.example.com/irsad", "--binary-sha256", strings.ToUpper(checksum)).succeeds().Stdout

	validate := func(config string) outcome {
		return outcome{lab.Run(theLab.Env(), "ignition-validate", theLab.File("config.ign", []byte(config))), t}
	}
	equal(t, "what ignition-validate found", validate(rendered).succeeds().Stdout, "")
	validate(strings.Replace(rendered, "sha256-", "md5-", 1)).fails()

	config := decode[struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct {
					Source       string
					Verification struct{ Hash string }
				}
			}
		}
		Systemd struct {
			Units []struct{ Name, Contents string }
		}
	}](t, rendered)
	program := config.Storage.Files[0]
	settings := config.Storage.Files[1]
	unit := config.Systemd.Units[0].Contents
	equal(t, "the pin", program.Contents.Verification.Hash, "sha256-"+checksum)
	contains(t, unit, "IRSAD_WAIT=9m0s")

	n := s.newNode("")
	n.Install(program.Path, binary)
	n.Put(settings.Path, must(base64.StdEncoding.DecodeString(strings.TrimPrefix(settings.Contents.Source, "data:;base64,"))), 0o644)
	d := n.start(unit).awaitLog("waiting for a control plane's key")
	n.installK3s(sharedCluster().Key, apiProxy)
	equal(t, "exit status", d.Wait(), 0)
	s.publishes(sharedCluster().Key.ID)
	equal(t, "client IDs", s.provider().ClientIDs, []string{awkwardText})
}

func TestCloudInitInstallsOnlyThePinnedBinary(t *testing.T) {
	s := newScenario(t, "moto_server", "cloud-init", "curl").inBucket()
	const content = "the binary"
	server := theLab.Serve(nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) }))
	systemctl := theLab.File("systemctl", []byte("#!/bin/sh\necho systemctl \"$@\"\n"))
	if err := os.Chmod(systemctl, 0o700); err != nil { //nolint:gosec // It is a program.
		t.Fatal(err)
	}
	validate := func(config string) outcome {
		return outcome{lab.Run(theLab.Env(), "cloud-init", "schema", "--config-file", theLab.File("user-data", []byte(config))), t}
	}

	for pinned, installs := range map[string]bool{content: true, "another binary": false} {
		rendered := s.irsad("render", "cloud-init", "--binary-url", "http://"+server+"/$(false)`false`?"+awkwardText,
			"--binary-sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(pinned)))).succeeds("distro: auto", "region: "+lab.Region).Stdout
		validate(rendered).succeeds("Valid")
		validate(strings.Replace(rendered, "path:", "paths:", 1)).fails()

		var config struct{ RunCmd [][]string }
		if err := yaml.Unmarshal([]byte(rendered), &config); err != nil {
			t.Fatal(err)
		}
		command := config.RunCmd[0]
		target := filepath.Join(theLab.Dir(), "irsad")
		contains(t, rendered, "ExecStart="+command[len(command)-1]+" apply")
		command[len(command)-1] = target
		result := lab.Run(append(theLab.Env(), "PATH="+filepath.Dir(systemctl)+":"+os.Getenv("PATH")), command[0], command[1:]...)
		installed, _ := os.ReadFile(target)
		equal(t, "installed and started: "+result.String(),
			[]bool{string(installed) == content, strings.Contains(result.Stdout, "enable --now"), result.Code == 0},
			[]bool{installs, installs, installs})
	}
}
