package apiissuer

// awsCluster opens port 443 on the load balancer. It repeats the rule for port 6443,
// because setting any ingress rule replaces the AWS provider's default rule.
const awsCluster = `spec:
  controlPlaneLoadBalancer:
    loadBalancerType: nlb
    additionalListeners:
    - port: 443
      protocol: TCP
    ingressRules:
    - description: Kubernetes API
      protocol: tcp
      fromPort: 6443
      toPort: 6443
      cidrBlocks: [0.0.0.0/0]
    - description: Issuer documents for AWS STS
      protocol: tcp
      fromPort: 443
      toPort: 443
      cidrBlocks: [0.0.0.0/0]
`

// forwardScript forwards port 443 of a machine to the API server, because the load balancer's additional listener
// can only lead to the same port number on the machines. It uses systemd units, which outlast a reboot as a NAT rule would not.
const forwardScript = `#!/bin/sh
set -eu
cat > /etc/systemd/system/apiserver-443.socket <<END
[Socket]
ListenStream=443
[Install]
WantedBy=sockets.target
END
cat > /etc/systemd/system/apiserver-443.service <<END
[Service]
ExecStart=/usr/lib/systemd/systemd-socket-proxyd --connections-max=4096 127.0.0.1:6443
DynamicUser=yes
LimitNOFILE=32768
END
systemctl daemon-reload
systemctl enable --now apiserver-443.socket
`

// controlPlane returns a patch for a KubeadmControlPlane, which holds all the parts that go on a node.
func (r Recipe) controlPlane() string {
	const (
		certificatePath = "/etc/kubernetes/irsad-certificate.sh"
		forwardPath     = "/etc/kubernetes/irsad-forward.sh"
	)
	file := func(path, content string) string {
		return "- path: " + path + "\n  permissions: \"0600\"\n  content: |\n" + indent(4, content)
	}
	configSpec := "clusterConfiguration:\n" + indent(2, r.extraArgs()) +
		"files:\n" +
		file(r.file(authenticationFile), authentication) +
		file(certificatePath, r.certificateScript()) +
		file(forwardPath, forwardScript) +
		"preKubeadmCommands:\n" +
		"- sh " + certificatePath + "\n" +
		"- sh " + forwardPath + "\n"
	return "spec:\n  kubeadmConfigSpec:\n" + indent(4, configSpec)
}
