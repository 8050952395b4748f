package apiissuer

// awsCluster repeats the rule for 6443, since any ingress rule replaces the provider's default one.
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

// forwardScript is needed as an additional listener leads to the same port of the machines.
// Unlike a NAT rule, the units outlast a reboot.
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

func (r Recipe) controlPlane() string {
	const certificatePath, forwardPath = "/etc/kubernetes/irsad-certificate.sh", "/etc/kubernetes/irsad-forward.sh"
	file := func(path, content string) string {
		return "- path: " + path + "\n  permissions: \"0600\"\n  content: |\n" + indent(4, content)
	}
	return "spec:\n  kubeadmConfigSpec:\n" + indent(4,
		"clusterConfiguration:\n"+indent(2, r.extraArgs())+
			"files:\n"+file(r.file(authenticationFile), authentication)+file(certificatePath, r.certificateScript())+file(forwardPath, forwardScript)+
			"preKubeadmCommands:\n- sh "+certificatePath+"\n- sh "+forwardPath+"\n")
}
