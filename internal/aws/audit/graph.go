package audit

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// A Notation is a language for graphs. Its strings are fmt formats, and escape makes a label safe to put in them.
type Notation struct {
	begin, end, node, failingNode, edge, doubtfulEdge string
	escape                                            func(string) string
}

var mermaidSpecial = regexp.MustCompile(`[^A-Za-z0-9 ./-]`)

// ParseNotation parses the value of --graph.
func ParseNotation(text string) (*Notation, error) {
	switch strings.ToLower(text) {
	case "dot":
		return &Notation{
			begin: "digraph irsad {\n  rankdir=LR;\n  node [shape=box];\n", end: "}\n",
			node: "  n%d [label=\"%s\"];\n", failingNode: "  n%d [label=\"%s\", color=red];\n",
			edge: "  n%d -> n%d;\n", doubtfulEdge: "  n%d -> n%d [style=dashed];\n",
			escape: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\\n`).Replace,
		}, nil
	case "mermaid":
		return &Notation{
			begin: "flowchart LR\n  classDef fail stroke:red\n",
			node:  "  n%d[\"%s\"]\n", failingNode: "  n%d[\"%s\"]:::fail\n",
			edge: "  n%d --> n%d\n", doubtfulEdge: "  n%d -.-> n%d\n",
			escape: func(text string) string {
				return mermaidSpecial.ReplaceAllStringFunc(text, func(special string) string { return fmt.Sprintf("#%d;", []rune(special)[0]) })
			},
		}, nil
	}
	return nil, errors.New("must be dot or mermaid")
}

// A node's scope keeps apart two clusters' ServiceAccounts of one name.
type node struct{ scope, label string }

// Draw writes a graph that leads from each issuer through its ServiceAccounts to the roles that they can, or may, assume.
func (n *Notation) Draw(w io.Writer, r *Report) {
	failing := map[string]bool{}
	for _, finding := range r.Findings[:r.Count(Fail)] {
		failing[finding.Resource] = true
	}
	for _, p := range r.Providers {
		failing[p.IssuerURL] = failing[p.IssuerURL] || failing[p.ARN]
	}
	ids := map[node]int{}
	declare := func(at node) (id int, isNew bool) {
		if id, isKnown := ids[at]; isKnown {
			return id, false
		}
		ids[at] = len(ids)
		format := n.node
		if failing[at.label] {
			format = n.failingNode
		}
		fmt.Fprintf(w, format, ids[at], n.escape(at.label))
		return ids[at], true
	}
	fmt.Fprint(w, n.begin)
	for _, access := range r.Access {
		if access.CanAssume == "no" {
			continue
		}
		issuer, _ := declare(node{label: access.IssuerURL})
		account, isNew := declare(node{scope: access.IssuerURL, label: access.ServiceAccount})
		role, _ := declare(node{label: access.RoleARN})
		if isNew {
			fmt.Fprintf(w, n.edge, issuer, account)
		}
		format := n.doubtfulEdge
		if access.CanAssume == "yes" {
			format = n.edge
		}
		fmt.Fprintf(w, format, account, role)
	}
	fmt.Fprint(w, n.end)
}
