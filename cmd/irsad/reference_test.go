package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// pageOf says where the manual explains each command.
var pageOf = map[string]string{
	"apply": "hosting.md", "audit": "audit.md", "destroy": "destroy.md", "doctor": "troubleshooting.md",
	"init": "migrate.md#init", "migrate": "migrate.md#migrate", "run": "#the-daemon", "webhook": "injection.md",
	"status":        "monitoring.md#does-it-need-a-person",
	"keys generate": "bootstrap.md#before-the-cluster-exists", "keys list": "keys.md#the-ledger",
	"keys rotate": "rotation.md#rotating", "keys revoke": "rotation.md#revoking-a-key",
	"role create": "roles.md#creating", "role list": "roles.md#listing-and-deleting", "role delete": "roles.md#listing-and-deleting",
	"role check": "roles-by-pull-request.md", "role apply": "roles-by-pull-request.md", "render ecr-credential-provider": "ecr.md",
	"render admission-policy": "injection.md#with-no-webhook", "render apiserver-issuer": "apiserver-issuer.md",
	"render aws-config": "config-file.md", "render permissions": "credentials.md#the-policies",
	"render trust-policy": "roles.md#a-role-by-hand", "render cluster-api": "cluster-api.md",
	"render helm-values": "kubernetes.md#values-from-a-config-file", "selftest": "selftest.md",
	"render ignition": "bootstrap.md#on-a-nodes-first-boot", "render cloud-init": "bootstrap.md#on-a-nodes-first-boot",
}

func TestReferenceOfCommands(t *testing.T) {
	commands := testsurface.Table("Command", "Job")
	flags := testsurface.Table("Command", "Flag", "Default", "Meaning")
	for _, cmd := range commandsBelow(newRootCommand(io.Discard)) {
		name := testsurface.Code(nameOf(cmd) + strings.TrimPrefix(cmd.Use, cmd.Name()))
		if page := pageOf[nameOf(cmd)]; page != "" {
			name = "[" + name + "](" + page + ")"
		}
		commands += testsurface.Row(name, testsurface.Sentence(cmd.Short))
		if cmd.Parent().Name() != "completion" {
			flags += flagRows(cmd)
		}
	}
	testsurface.CheckReference(t, "commands", commands)
	testsurface.CheckReference(t, "flags", flags)
}

func flagRows(cmd *cobra.Command) (rows string) {
	name := testsurface.Code(nameOf(cmd))
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		spelling, byDefault, meaning := testsurface.FlagCells(flag, defaultOf(flag))
		rows += testsurface.Row(name, spelling, byDefault, meaning)
		name = ""
	})
	return rows
}

func defaultOf(flag *pflag.Flag) string {
	if flag.DefValue == "false" || flag.DefValue == "[]" {
		return ""
	}
	return flag.DefValue
}

func TestReferenceOfExitStatuses(t *testing.T) {
	row := func(code exitCode, meaning string) string { return testsurface.Row(fmt.Sprint(int(code)), meaning) }
	testsurface.CheckReference(t, "exit statuses", testsurface.Table("Exit status", "Meaning")+
		row(0, "Success.")+
		row(exitFailure, "Failure. For `status`, also a change that is still to be made; for `doctor` and `audit`, a check that failed.")+
		row(exitChanges, "`plan --detailed-exitcode` found changes."))
}
