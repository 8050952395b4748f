package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/testsurface"
)

// commandsBelow returns the leaf commands under parent, without the groups that hold them.
func commandsBelow(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			commands = append(commands, commandsBelow(cmd)...)
		} else {
			commands = append(commands, cmd)
		}
	}
	return commands
}

// pageOf says which page in docs/tasks explains each command.
var pageOf = map[string]string{
	"apply": "hosting.md", "audit": "audit.md", "destroy": "destroy.md", "doctor": "troubleshooting.md",
	"init": "migrate.md", "migrate": "migrate.md", "webhook": "injection.md", "status": "monitoring.md", "selftest": "selftest.md",
	"keys generate": "bootstrap.md", "keys rotate": "rotation.md#rotating", "keys revoke": "rotation.md#revoking-a-key",
	"role create": "roles.md", "role list": "roles.md", "role delete": "roles.md",
	"role check": "roles-by-pull-request.md", "role apply": "roles-by-pull-request.md", "render ecr-credential-provider": "ecr.md",
	"render admission-policy": "injection.md#with-no-webhook", "render apiserver-issuer": "apiserver-issuer.md",
	"render aws-config": "config-file.md", "render permissions": "credentials.md#the-policies",
	"render trust-policy": "roles.md#a-role-by-hand", "render cluster-api": "cluster-api.md",
	"render helm-values": "kubernetes.md#values-from-a-config-file",
	"render ignition":    "bootstrap.md#on-a-nodes-first-boot", "render cloud-init": "bootstrap.md#on-a-nodes-first-boot",
}

func TestReferenceOfCommands(t *testing.T) {
	commands := testsurface.Table("Command", "Job")
	for _, cmd := range commandsBelow(newRootCommand(io.Discard)) {
		if cmd.Parent().Name() == "completion" {
			continue
		}
		name := testsurface.Code(nameOf(cmd) + strings.TrimPrefix(cmd.Use, cmd.Name()))
		if page := pageOf[nameOf(cmd)]; page != "" {
			name = "[" + name + "](../tasks/" + page + ")"
		}
		commands += testsurface.Row(name, testsurface.Sentence(cmd.Short))
	}
	commands += testsurface.Row("`completion SHELL`", "Print the completions for bash, fish, powershell or zsh.")
	testsurface.CheckReference(t, "commands", commands)
}

func TestReferenceOfExitStatuses(t *testing.T) {
	row := func(code exitCode, meaning string) string { return testsurface.Row(fmt.Sprint(int(code)), meaning) }
	testsurface.CheckReference(t, "exit statuses", testsurface.Table("Exit status", "Meaning")+
		row(0, "Success.")+
		row(exitFailure, "Failure. For `status`, also a change that is still to be made; for `doctor` and `audit`, a check that failed.")+
		row(exitChanges, "`plan --detailed-exitcode` found changes."))
}
