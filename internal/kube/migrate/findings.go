package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
)

// unsafe says which tokens are being refused at this moment.
func (e evidence) unsafe() (findings []string) {
	inUse := slices.Clone(e.OldIssuers)
	for _, s := range e.answered() {
		inUse = append(inUse, s.Fresh.Issuer)
	}
	for _, issuer := range lists.Union(inUse) {
		if refusing := e.names(func(s serverState) bool { return !slices.Contains(s.Accepts, issuer) }); len(refusing) > 0 {
			findings = append(findings, fmt.Sprintf("%s tokens of %s: %s", refuse(refusing), issuer, strings.Join(refusing, ", ")))
		}
	}
	for _, signer := range e.answered() {
		refusing := e.names(func(s serverState) bool {
			return len(lists.Without(s.Fresh.Audiences, signer.Fresh.Audiences...)) == len(s.Fresh.Audiences)
		})
		if len(refusing) > 0 {
			findings = append(findings, fmt.Sprintf("%s tokens for the audiences %s: %s", refuse(refusing), strings.Join(signer.Fresh.Audiences, ","), strings.Join(refusing, ", ")))
		}
	}
	return lists.Union(findings, e.keyRefusals())
}

// keyRefusals passes over a server that has no JWKS endpoint.
func (e evidence) keyRefusals() (findings []string) {
	for _, signer := range e.answered() {
		if refusing := e.names(func(s serverState) bool { return s.Keys.Len() > 0 && !signer.Fresh.IsSignedByAny(s.Keys) }); len(refusing) > 0 {
			findings = append(findings, fmt.Sprintf("%s the key that %s signs with: %s", refuse(refusing), e.name(signer), strings.Join(refusing, ", ")))
		}
	}
	return findings
}

func refuse(servers []string) string {
	if len(servers) == 1 {
		return "1 server refuses"
	}
	return fmt.Sprintf("%d servers refuse", len(servers))
}

func (e evidence) warnings(step Step) (warnings []string) {
	for _, s := range e.Servers {
		if s.Err != nil {
			warnings = append(warnings, fmt.Sprintf("%v. Restart no other server until this one answers", s.Err))
		}
	}
	if unpublished := e.unpublished(); len(unpublished) > 0 && step != Publish {
		warnings = append(warnings, "STS could not verify the new issuer's tokens yet: "+unpublished[0]+"; run `irsad apply`")
	}
	if step == Done && len(e.oldIssuers()) == 0 && e.Installer != distro.Managed && e.Installer != distro.OpenShift {
		warnings = append(warnings, "no former issuer was found to be accepted. If the cluster had one, pods that hold its tokens are refused, and those last a year; name it with --old-issuer to get it back")
	}
	return lists.Union(warnings, e.audienceWarnings())
}

func (e evidence) audienceWarnings() (warnings []string) {
	for _, s := range e.answered() {
		found := lists.Without(s.Fresh.Audiences, lists.Without(s.Fresh.Audiences, e.awsAudiences()...)...)
		if len(found) == 0 {
			continue
		}
		text := "--api-audiences has " + strings.Join(found, ",") + ", so a token that is meant for AWS logs in to the cluster. "
		if slices.ContainsFunc(e.answered(), e.hasOnlyAWSAudiences) {
			text += "It stays for this roll, as the pods' own tokens have no other audience; the next one takes it out"
		} else {
			text += "The settings take it out. If it was the only audience within the last hour, wait until the kubelets have renewed the pods' tokens"
		}
		warnings = append(warnings, text)
		if lost := lists.Without(ownAudiences[e.Installer], s.Fresh.Audiences...); len(lost) > 0 {
			warnings = append(warnings, "--api-audiences has lost the installer's own, "+strings.Join(lost, " and ")+"; the settings put that right")
		}
	}
	return warnings
}

// unchecked says what the verdict could not rest on.
func (e evidence) unchecked() (gaps []string) {
	switch {
	case e.Sampled != "":
		gaps = append(gaps, "each server by itself, as "+e.Sampled+"; the kubeconfig's address was sampled")
	case !e.ServersNamed:
		gaps = append(gaps, "a server that is down, as the EndpointSlice lists only those that are up; name each with --api-server to have it waited for")
	}
	if len(e.Pods) == 0 {
		gaps = append(gaps, "issuers beyond those above, as no mirror pod shows the flags; name any other with --old-issuer, or the settings drop it")
	}
	if blind := e.names(func(s serverState) bool { return s.Keys.Len() == 0 }); len(blind) > 0 {
		gaps = append(gaps, "the keys accepted by "+strings.Join(blind, ", ")+", for want of a JWKS endpoint; give `irsad apply` the public key as --key")
	}
	return gaps
}
