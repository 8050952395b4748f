package kube

import (
	"errors"
	"regexp"
)

// An Image is a reference to a container image, with a tag, a digest or both.
type Image struct {
	Repository, Tag, Digest string
}

var imageReference = regexp.MustCompile(`^([a-z0-9][a-z0-9._:/-]*?)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]+))?$`)

// ParseImage refuses a reference with neither tag nor digest, as that would mean whatever is latest.
func ParseImage(text string) (Image, error) {
	parts := imageReference.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return Image{}, errors.New("must be an image with its tag or digest, such as registry.example.com/irsad:1.2.3")
	}
	return Image{Repository: parts[1], Tag: parts[2], Digest: parts[3]}, nil
}
