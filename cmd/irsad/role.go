package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/initial"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) roleCommand() *cobra.Command {
	return commandGroup("role", "Create, list and delete the IAM roles of ServiceAccounts",
		c.roleCreateCommand(), c.roleCheckCommand(), c.roleApplyCommand(), c.roleListCommand(), c.roleDeleteCommand())
}

func (c *cli) roleCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Give a ServiceAccount a role, or bring one up to date",
		Example: `  irsad role create --service-account shop/api --policy-file uploads.json
  irsad role create legacy-role --service-account shop/api --adopt
  irsad role create --file roles.yaml --dry-run
  irsad role create --config irsad.yaml --for-irsad`,
	}
	var request role.Request
	var options role.Options
	flags := cmd.Flags()
	for _, field := range role.Fields() {
		set := func(text string) error { return field.Set(&request.Spec, text) }
		if field.IsBool {
			flags.BoolFunc(field.Name, field.Usage, set)
		} else {
			flags.Func(field.Name, field.Usage, set)
		}
	}
	addRoleOptions(cmd, &options, "remove the ServiceAccounts and policies that are not listed")
	forIrsad := flags.Bool("for-irsad", false,
		"make the role on which the chart's pods keep this issuer current; the ServiceAccount defaults to "+role.DaemonServiceAccount)
	dryRun := addRequestFlags(cmd, &request)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := c.load(cmd, os.Getenv)
		if err != nil {
			return err
		}
		request := s.RoleRequest(request, args)
		if *forIrsad {
			// A shared config file may name a workload or its role, which must not get the right to change the JWKS.
			if !cmd.Flag("service-account").Changed {
				request.ServiceAccounts = nil
			}
			if !cmd.Flag("role-arn").Changed {
				request.RoleARN = ""
			}
			if request, err = s.DaemonRoleRequest(request); err != nil {
				return err
			}
		}
		manager, specs, err := s.RoleManagerFor(cmd.Context(), request)
		if err != nil {
			return err
		}
		planned, err := manager.PlanCreate(cmd.Context(), specs, options)
		switch {
		case err != nil:
			return err
		case *dryRun:
			return c.showRolePlan(cmd, planned)
		}
		if err := c.applyRolePlan(cmd, planned, false, ""); err != nil || c.asJSON {
			return err
		}
		path := initial.PathFor(s.Config())
		switch account := request.OnlyServiceAccount(); {
		case *forIrsad && account == role.DaemonServiceAccount:
			printNext(stdoutOf(cmd), "Next:", path.AfterOwnRole(planned.Roles[0].ARN))
		case account != "" && planned.Cluster != "":
			printNext(stdoutOf(cmd), "Next:", path.AfterRole(account))
		}
		return nil
	}
	return cmd
}

// addRequestFlags adds what create and delete share, and returns whether the run is a dry one.
func addRequestFlags(cmd *cobra.Command, request *role.Request) *bool {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringArrayVarP(&request.Files, "file", "f", nil, "take the roles from a YAML `FILE`; repeats")
	return addPlanFlags(cmd)
}

func addRoleOptions(cmd *cobra.Command, options *role.Options, pruneUsage string) {
	flags := cmd.Flags()
	flags.BoolVar(&options.Adopt, "adopt", false, "take on a role that irsad did not create, or created for another cluster or set")
	flags.BoolVar(&options.Overwrite, "overwrite-annotation", false, "replace an annotation that names another role")
	flags.BoolVar(&options.Prune, "prune", false, pruneUsage)
	flags.IntVar(&options.TrustLimit, "trust-policy-limit", role.DefaultTrustLimit,
		"warn as a trust policy nears this many `CHARACTERS`, the account's quota")
}

func (c *cli) roleDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [NAME]",
		Short: "Remove this cluster from a role, and delete the role if irsad created it and nothing else uses it",
		Example: `  irsad role delete shop.api
  irsad role delete shared-role --service-account shop/api
  irsad role delete --file roles.yaml --yes`,
	}
	var yes bool
	addYesFlag(cmd, &yes)
	var request role.Request
	for _, field := range role.Fields() {
		if field.Name == "account" {
			cmd.Flags().Func(field.Name, "the role is in the issuer's further account `ID`",
				func(text string) error { return field.Set(&request.Spec, text) })
		}
	}
	dryRun := addRequestFlags(cmd, &request)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := c.load(cmd, os.Getenv)
		if err != nil {
			return err
		}
		manager, specs, err := s.RoleManagerFor(cmd.Context(), s.RoleRequest(request, args))
		if err != nil {
			return err
		}
		planned, err := manager.PlanDelete(cmd.Context(), specs)
		switch {
		case err != nil:
			return err
		case *dryRun:
			return c.showRolePlan(cmd, planned)
		}
		return c.applyRolePlan(cmd, planned, !yes, "Make these changes? Pods that use the role will lose it.")
	}
	return cmd
}

func (c *cli) showRolePlan(cmd *cobra.Command, planned *role.Plan) error {
	for _, warning := range planned.Warnings {
		printWarning(cmd, warning)
	}
	return printResult(cmd, c.asJSON, planned, printRolePlan)
}

func (c *cli) applyRolePlan(cmd *cobra.Command, planned *role.Plan, mustAsk bool, question string) error {
	for _, warning := range planned.Warnings {
		printWarning(cmd, warning)
	}
	printRoleChanges(stderrOf(cmd), planned)
	if len(planned.Changes) > 0 && mustAsk && !confirm(cmd, question) {
		return errors.New("nothing was changed; answer yes, or pass --yes")
	}
	err := planned.Apply(cmd.Context())
	return cmp.Or(printResult(cmd, c.asJSON, planned, printRoleOutcome), err)
}

func (c *cli) roleListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the roles that trust this cluster, or one of its ServiceAccounts"}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		manager, err := s.RoleManager(cmd.Context(), false)
		if err != nil {
			return err
		}
		listing, err := manager.List(cmd.Context(), s.RoleRequest(role.Request{}, nil).ServiceAccounts)
		if err != nil {
			return err
		}
		return printResult(cmd, c.asJSON, listing, printRoleListing)
	})
}
