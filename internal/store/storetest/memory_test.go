package storetest

import (
	"testing"

	"github.com/irsad/irsad/internal/store"
)

var _ store.Document = &Memory{}

func TestMemoryConformance(t *testing.T) {
	Run(t, func() store.Blob { return &Memory{} })
}
