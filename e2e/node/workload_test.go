//go:build node && linux

package node

import (
	"slices"
	"strings"
)

// createWorkload creates the ServiceAccount shop/api, and a Deployment of the workload under it that has no replica yet.
func (n *node) createWorkload() {
	n.Helper()
	n.loadWorkloadImage()
	n.onWorkstation(`kubectl create namespace shop
		kubectl -n shop create serviceaccount api
		kubectl -n shop create deployment api --replicas 0 --image ` + registry + `workload:lab
		kubectl -n shop set serviceaccount deployment api api`)
}

func (n *node) loadWorkloadImage() {
	n.Helper()
	n.copyFromRelease("workload.tar")
	n.run("ctr --namespace k8s.io images import workload.tar")
}

// workloadLog returns the lines that the running workload has printed, which the comment of its package lists.
func (n *node) workloadLog() []string {
	n.Helper()
	return strings.Split(n.onWorkstation("kubectl -n shop logs deployment/api"), "\n")
}

// awaitWorkload waits until the workload prints a line with this text three more times.
func (n *node) awaitWorkload(text string) {
	n.Helper()
	want := len(linesWith(n.workloadLog(), text)) + 3
	n.await("the workload says "+text, func() bool { return len(linesWith(n.workloadLog(), text)) >= want })
}

func linesWith(lines []string, text string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, text) })
}
