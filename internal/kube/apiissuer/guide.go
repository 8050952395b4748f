package apiissuer

// Guide returns the instructions for the whole set-up, with each part at the step that needs it.
func (r Recipe) Guide() string {
	host := r.issuer.Hostname()
	issuerFlag := " --issuer-url " + r.issuer.URL()
	migrateCommand := "irsad migrate" + issuerFlag + "\n"
	codeBlock := func(text string) string { return "\n" + indent(5, text) + "\n" }
	return `The API server as the issuer ` + r.issuer.URL() + `

Before you choose this:
- The whole API becomes reachable from the internet on port 443. Without credentials, it shows
  the paths of step 2 and no other. A stolen credential works from anywhere.
- No token gets a role while the API server is down, once STS's cache has run out.
- AWS will trust the cluster's CA for this name. Whoever gets a certificate from it for
  ` + host + `, and can divert STS's traffic, can assume every role.
- The API server's discovery document has no claims_supported, which AWS asks for. STS is
  reported to do without; irsad doctor --service-account NAMESPACE/NAME tries a real exchange.

--part NAME prints one piece alone.

1. Let anonymous callers read the two documents, with kubectl apply (--part rbac):
` + codeBlock(clusterRoleBinding) + `2. Limit anonymous access, on each control-plane node (--part authentication), in
   ` + r.file(authenticationFile) + `:
` + codeBlock(authentication) + `   This needs Kubernetes 1.32, or 1.31 with the gate AnonymousAuthConfigurableEndpoints. The
   server will not start with both this and --anonymous-auth, or any --oidc-* flag. If it has
   such a file already, add "anonymous" to that one.

3. Create a certificate for the name, followed by the cluster's CA, as root on each control-plane
   node (--part certificate):
` + codeBlock(r.certificateScript()) + `   kubeadm neither overwrites nor renews this one: run the script again within ten years, and
   when the CA changes. Appending the CA to apiserver.crt does not survive a renewal or an upgrade.

4. Add these flags to each API server, one at a time (--part flags; as extraArgs, --part kubeadm):
` + codeBlock(r.formatFlags("--%s=%s\n")) + `5. Point ` + host + ` at a load balancer with a TCP listener, open to the internet,
   from port 443 to the API servers' port. It must not terminate TLS.

   With Cluster API on AWS, merge this into an AWSCluster that is new or has an NLB already
   (--part awscluster). If you have ingressRules, keep them and add only the one for 443:
` + codeBlock(awsCluster) + `   That listener leads to port 443 of the machines, not to 6443, so each must pass it on
   (--part forward). --part kubeadmcontrolplane holds this and steps 2 to 4:
` + codeBlock(forwardScript) + `6. Have the API server sign as the issuer. Never just replace --service-account-issuer on a running
   cluster: every pod's token would be refused. This prints each safe step; for a cluster that
   does not exist yet, add --no-cluster --distro NAME:
` + codeBlock(migrateCommand) + `7. Check it from outside, register the provider with the CA's thumbprint, and write the ConfigMap:
` + codeBlock("irsad apply"+issuerFlag+"\n")
}
