package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/rotation"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) keysRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Publish the next key ahead of the cluster, and print the next step",
		Long: "Publish the next key ahead of the cluster, and print the next step. Run it again\n" +
			"after each step: it checks that step, and never edits the control plane.",
		Example: `  irsad keys generate --dir next
  irsad keys rotate --config irsad.yaml --next next/sa.pub
  irsad keys rotate --config irsad.yaml`,
	}
	var flags setup.RotateFlags
	addInstallerFlag(cmd, &flags.Distro)
	cmd.Flags().StringVar(&flags.Next, "next", "", "`FILE` with the next public key; needed only the first time")
	cmd.Flags().BoolVar(&flags.AssumeRolled, "assume-rolled", false, "do not wait for a control-plane node that is down")
	abort := cmd.Flags().Bool("abort", false, "end the rotation, and unpublish the next key unless the cluster has listed it")
	dryRun := addDryRunFlag(cmd)

	c.fleetSupport[cmd] = fleetSupport{purpose: fleet.ToChange}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		if *abort && flags.Next != "" {
			return errors.New("--abort cannot be combined with --next: it ends whichever rotation is under way; remove --next")
		}
		reconciler, options, err := s.ForRotation(flags)
		if err != nil {
			return err
		}
		reconciler.PreviewsAmendments = *dryRun
		var guide rotation.Guide
		if *abort {
			guide, err = rotation.Abort(cmd.Context(), reconciler)
		} else {
			guide, err = rotation.Rotate(cmd.Context(), reconciler, options)
		}
		if guide.Step == "" {
			return err
		}
		if *dryRun {
			return cmp.Or(c.showPreview(cmd, guide.Warnings, guide.Changes...), err)
		}
		printWarnings(cmd, guide.Warnings)
		return cmp.Or(printResult(cmd, c.asJSON, guide, printRotation), err)
	})
}

var rotationSteps = map[rotation.Step]string{
	rotation.Confirm:       "Publish the next key, and check that it is public",
	rotation.WaitForCaches: "Wait out the caches of the JWKS",
	rotation.Verify:        "Have every API server accept the next key",
	rotation.Sign:          "Have every API server sign with it",
	rotation.WaitForTokens: "Wait for the old key's tokens for AWS to expire",
	rotation.Remove:        "Remove the old key from the cluster, and unpublish it",
}

func printRotation(w io.Writer, guide rotation.Guide) {
	switch {
	case guide.Step == rotation.Aborted && guide.NextID == "":
		fmt.Fprintln(w, "No rotation is under way.")
		return
	case guide.Step == rotation.Aborted:
		fmt.Fprintf(w, "The rotation to the key %s is aborted.\n", guide.NextID)
		return
	case guide.Step == rotation.Done && len(guide.OldIDs) == 0:
		fmt.Fprintf(w, "Done: %s is the only key, so there is nothing to rotate from.\n", guide.NextID)
		return
	}

	printFields(w, field{"Next key", guide.NextID}, field{"Old keys", strings.Join(guide.OldIDs, ", ")},
		field{"Installer", string(guide.Installer)})
	fmt.Fprintln(w)
	current := slices.Index(rotation.Steps(), guide.Step)
	for i, step := range rotation.Steps() {
		mark := ""
		if i == current {
			mark = "next"
		} else if i < current || guide.Step == rotation.Done {
			mark = "done"
		}
		fmt.Fprintf(w, "  %-5s %d. %s\n", mark, i+1, rotationSteps[step])
	}
	fmt.Fprintf(w, "\n%s\n", rotationInstruction(guide))
	if len(guide.Pending) > 0 {
		fmt.Fprintf(w, "\nStill to do:\n  %s\n", strings.Join(guide.Pending, "\n  "))
	}
	if guide.Step != rotation.Done {
		printDependents(w, guide.Dependents)
		fmt.Fprintln(w, "\nThen run `irsad keys rotate` again, with the same settings.")
	}
}

func rotationInstruction(guide rotation.Guide) string {
	wait := fmt.Sprintf("Wait until %s (%s from now).",
		guide.Until.Format(time.RFC3339), time.Duration(guide.SecondsLeft)*time.Second)
	switch guide.Step {
	case rotation.Confirm:
		return "Do not touch the API servers: the next key could not be seen at " + guide.JWKSURL + ".\nFix that first."
	case rotation.WaitForCaches:
		return wait + " Do not sign with the next key before that:\nSTS may still hold a JWKS without it."
	case rotation.Verify, rotation.Sign:
		return guide.Instruction
	case rotation.WaitForTokens:
		return wait + " Keep the old key in the cluster until\nthen: pods still hold tokens that it has signed."
	case rotation.Remove:
		return guide.Instruction + "\nAlso take the old key out of any file that irsad has as --key."
	}
	return "Done: the old keys are unpublished. STS may accept them until its cache expires.\n" +
		"Delete your copies of the new private key, such as next/sa.key."
}

// maxListed limits the list of dependents, so that the instruction stays on the screen. The JSON lists them all.
const maxListed = 20

func printDependents(w io.Writer, dependents []rotation.Dependent) {
	if len(dependents) == 0 {
		return
	}
	fmt.Fprintln(w, "\nThese may still depend on the old key:")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var listed, defaults int
	for _, d := range dependents {
		if d.Kind == rotation.DefaultToken {
			defaults++
			continue
		}
		listed++
		if listed <= maxListed {
			fmt.Fprintf(table, "  %s\n", describeDependent(d))
		}
	}
	_ = table.Flush() // Writing to the buffer of printResult cannot fail.
	if listed > maxListed {
		fmt.Fprintf(w, "  and %d more, which -o json lists\n", listed-maxListed)
	}
	if defaults > 0 {
		fmt.Fprintf(w, "  Pods from before the switch: %d. Their default token lasts a year, but the kubelet renews it,\n"+
			"  so restart only those whose program reads it just once. -o json lists them.\n", defaults)
	}
}

func describeDependent(d rotation.Dependent) string {
	until := d.ValidUntil.Format(time.RFC3339)
	switch d.Kind {
	case rotation.TokenSecret:
		return "Secret " + d.Name + "\tnever expires; recreate it, and give its users the new token"
	case rotation.AWSToken:
		return "pod " + d.Name + "\thas a token for AWS until " + until + "; wait, or replace the pod"
	default:
		return "pod " + d.Name + "\thas a projected token until " + until + "; replace the pod"
	}
}
