package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/role"
)

func addRuleFlags(cmd *cobra.Command, rules *role.Rules, flags []role.Rule) {
	for _, rule := range flags {
		set := func(text string) error { return rule.Set(rules, text) }
		if rule.IsBool {
			cmd.Flags().BoolFunc(rule.Name, rule.Usage, set)
		} else {
			cmd.Flags().Func(rule.Name, rule.Usage, set)
		}
	}
}

// addFolderFlags gives check and apply the same flags, so that a pipeline can pass one list to both.
func addFolderFlags(cmd *cobra.Command, folder *role.Folder) {
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return errors.New("name one folder of role files, such as roles/")
		}
		folder.Dir = args[0]
		return nil
	}
	cmd.Flags().StringVar(&folder.SetName, "set", "", "the `NAME` that the folder's roles record (default: the folder's)")
	addRuleFlags(cmd, &folder.Rules, role.AllRules())
}

type checkedFolder struct {
	Set   string `json:"set"`
	Files int    `json:"files"`
	Roles int    `json:"roles"`
}

func (c *cli) roleCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check DIR",
		Short:   "Check a folder of role files, with no credentials and no network",
		Example: "  irsad role check roles/ --name-prefix k8s- --namespace-by-name",
	}
	var folder role.Folder
	addFolderFlags(cmd, &folder)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := c.loadConfig(cmd, os.Getenv)
		if err != nil {
			return err
		}
		folder.Cluster.Name = cmp.Or(settings.ClusterName, "CLUSTER") // One check serves all the clusters that apply the folder.
		set, err := folder.Read()
		if err != nil {
			return err
		}
		return printResult(cmd, c.asJSON, checkedFolder{set.Name, set.Files, len(set.Specs)}, func(w io.Writer, checked checkedFolder) {
			fmt.Fprintf(w, "The set %s is valid. Files: %d. Roles: %d.\n", checked.Set, checked.Files, checked.Roles)
		})
	}
	return cmd
}

func (c *cli) roleApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply DIR",
		Short: "Bring roles and ServiceAccounts in line with a folder of role files",
		Example: `  irsad role apply roles/ --prune --plan --detailed-exitcode
  irsad role apply roles/ --prune --yes`,
	}
	var folder role.Folder
	var options role.Options
	var yes bool
	addFolderFlags(cmd, &folder)
	addRoleOptions(cmd, &options, "remove the set's roles, ServiceAccounts and policies that have left the folder")
	addYesFlag(cmd, &yes)
	onlyPlan := addPlanFlags(cmd)
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "with --dry-run, exit with 2 if there are changes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *detailed && !*onlyPlan {
			return errors.New("--detailed-exitcode says whether there is anything to change; add --plan")
		}
		planned, err := c.planFolder(cmd, folder, options)
		switch {
		case err != nil:
			return err
		case !*onlyPlan:
			return c.applyRolePlan(cmd, planned, !yes, "Make these changes?")
		}
		if err := c.showRolePlan(cmd, planned); err != nil || !*detailed || len(planned.Changes) == 0 {
			return err
		}
		return exitChanges
	}
	return cmd
}

func (c *cli) planFolder(cmd *cobra.Command, folder role.Folder, options role.Options) (*role.Plan, error) {
	s, err := c.load(cmd, os.Getenv)
	if err != nil {
		return nil, err
	}
	folder.Cluster = s.ClusterForRoles()
	set, err := folder.Read()
	if err != nil {
		return nil, err
	}
	manager, err := s.RoleManager(cmd.Context(), options.Prune || role.Annotates(set.Specs))
	if err != nil {
		return nil, err
	}
	return manager.PlanApply(cmd.Context(), set, options)
}
