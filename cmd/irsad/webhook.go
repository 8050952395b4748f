package main

import (
	"errors"
	"flag"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/irsad/irsad/internal/pod/webhook"
)

func (c *cli) webhookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Give pods their ServiceAccount's role, as an admission webhook",
		Long: `Give pods their ServiceAccount's role, as an admission webhook. It takes the flags
and annotations of AWS's pod identity webhook, and needs no AWS credentials.`,
		Example: `  irsad webhook --namespace irsad --service-name irsad-webhook --port 8443
  irsad webhook --kubeconfig FILE --port 8443 --tls-cert FILE --tls-key FILE \
    --aws-default-region eu-west-1 --sts-regional-endpoint`,
		Args:    cobra.NoArgs,
		Version: version(),
	}
	addAWSWebhookFlags(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag("watch-container-credentials-config").Value.String() != "" {
			return errors.New("--watch-container-credentials-config is for EKS Pod Identity, which only EKS has; remove it")
		}
		settings, err := c.loader.Load(os.Getenv)
		if err != nil {
			return err
		}
		// Tools that renew a certificate send SIGHUP, which would end the process. The files are followed without it.
		signal.Ignore(syscall.SIGHUP)
		return webhook.Run(cmd.Context(), settings, settings.LogFormat.NewLogger(cmd.ErrOrStderr(), settings.LogLevel), version())
	}
	return cmd
}

// addAWSWebhookFlags adds the flags of AWS's pod identity webhook and of klog as hidden flags, so that an existing Deployment
// can keep its arguments. --kube-api sets --server, and the others have no effect.
func addAWSWebhookFlags(flags *pflag.FlagSet) {
	ignored := pflag.NewFlagSet("ignored", pflag.ContinueOnError)
	for _, name := range []string{
		"resync-period", "service-account-lookup-grace-period", "watch-container-credentials-config",
		"container-credentials-audience", "container-credentials-token-mount-path", "container-credentials-token-volume-name",
		"container-credentials-token-path", "container-credentials-full-uri",
	} {
		ignored.String(name, "", "")
	}
	ignored.Bool("enable-debugging-handlers", false, "")

	// The names come from klog itself, so that its new flags are accepted too. The values never reach it.
	klogFlags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(klogFlags)
	klogFlags.VisitAll(func(original *flag.Flag) {
		converted := pflag.PFlagFromGoFlag(original)
		if isBool := converted.NoOptDefVal != ""; isBool {
			ignored.Bool(converted.Name, false, "")
		} else {
			ignored.StringP(converted.Name, converted.Shorthand, "", "")
		}
	})
	ignored.Func("kube-api", "", func(url string) error { return flags.Set("server", url) })
	ignored.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	flags.AddFlagSet(ignored)
}
