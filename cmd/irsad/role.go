package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) roleCommand() *cobra.Command {
	return group("role", "Create, list and delete the IAM roles of ServiceAccounts", c.roleCreateCommand(), c.roleListCommand(), c.roleDeleteCommand())
}

// roleSettings are those that find the issuer and the cluster.
func roleSettings(more ...string) []string {
	return append(more, "service-account", "issuer-url", "bucket", "prefix", "audience", "kubeconfig", "context", "no-cluster")
}

func (c *cli) roleCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Give a ServiceAccount a role, or bring one up to date",
		Example: `  irsad role create --service-account shop/api --policy-file uploads.json
  irsad role create legacy-role --service-account shop/api --adopt
  irsad role create --file roles.yaml --plan`,
	}
	var request role.Request
	var o role.Options
	flags := cmd.Flags()
	for _, field := range role.Fields() {
		set := func(text string) error { return field.Set(&request.Spec, text) }
		if field.IsBool {
			flags.BoolFunc(field.Name, field.Usage, set)
		} else {
			flags.Func(field.Name, field.Usage, set)
		}
	}
	flags.BoolVar(&o.Adopt, "adopt", false, "add trust to a role that irsad did not create, or created for another cluster")
	flags.BoolVar(&o.Overwrite, "overwrite-annotation", false, "replace an annotation that names another role")
	flags.BoolVar(&o.Prune, "prune", false, "remove the ServiceAccounts and policies that are not listed")
	flags.IntVar(&o.TrustLimit, "trust-policy-limit", role.DefaultTrustLimit, "warn as a trust policy nears this many `CHARACTERS`, the account's quota")
	c.borrowed[cmd] = roleSettings("role-arn", "annotation-prefix", "cluster-name")

	return c.roleChanger(cmd, &request, new(true), func(m role.Manager, specs []role.Spec) (*role.Plan, error) {
		return m.PlanCreate(cmd.Context(), specs, o)
	})
}

func (c *cli) roleDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [NAME]",
		Short: "Take a role from this cluster, and delete it if it is irsad's and nobody else's",
		Example: `  irsad role delete shop.api
  irsad role delete shared-role --service-account shop/api
  irsad role delete --file roles.yaml --yes`,
	}
	c.borrowed[cmd] = roleSettings("role-arn", "annotation-prefix")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return c.roleChanger(cmd, &role.Request{}, yes, func(m role.Manager, specs []role.Spec) (*role.Plan, error) {
		return m.PlanDelete(cmd.Context(), specs)
	})
}

type rolePlanner func(role.Manager, []role.Spec) (*role.Plan, error)

// roleChanger makes cmd show a planned, and then carry it out.
func (c *cli) roleChanger(cmd *cobra.Command, request *role.Request, isAgreed *bool, planner rolePlanner) *cobra.Command {
	cmd.Flags().StringVarP(&request.File, "file", "f", "", "take the roles from a YAML `FILE`")
	onlyPlan := cmd.Flags().Bool("plan", false, "show what would change, and change nothing")
	c.sections[cmd], cmd.Args = []config.Section{config.AWS}, cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		planned, err := c.planRoles(cmd, *request, args, planner)
		if err != nil {
			return err
		}
		for _, warning := range planned.Warnings {
			fmt.Fprintln(safe(cmd.ErrOrStderr()), "Warning:", warning)
		}
		if *onlyPlan {
			return printResult(cmd, c.json, planned, printRolePlan)
		}
		printRoleChanges(safe(cmd.ErrOrStderr()), planned)
		if len(planned.Changes) > 0 && !*isAgreed && !agrees(cmd, "Make these changes? Pods that use the role will lose it.") {
			return errors.New("nothing was changed; answer yes, or pass --yes")
		}
		err = planned.Apply(cmd.Context())
		return cmp.Or(printResult(cmd, c.json, planned, printRoleOutcome), err)
	}
	return cmd
}

func (c *cli) planRoles(cmd *cobra.Command, request role.Request, args []string, planner rolePlanner) (*role.Plan, error) {
	s, err := c.load(cmd, os.Getenv)
	if err != nil {
		return nil, err
	}
	specs, err := s.RoleRequest(request, args).Specs()
	if err != nil {
		return nil, err
	}
	manager, err := s.Roles(cmd.Context(), role.Annotates(specs))
	if err != nil {
		return nil, err
	}
	return planner(manager, specs)
}

func (c *cli) roleListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the roles that trust this cluster, or one of its ServiceAccounts"}
	c.borrowed[cmd] = roleSettings()
	return c.withSettings(cmd, []config.Section{config.AWS}, func(cmd *cobra.Command, s *setup.Setup) error {
		manager, err := s.Roles(cmd.Context(), false)
		if err != nil {
			return err
		}
		listing, err := manager.List(cmd.Context(), s.RoleRequest(role.Request{}, nil).ServiceAccounts)
		if err != nil {
			return err
		}
		return printResult(cmd, c.json, listing, printRoleListing)
	})
}
