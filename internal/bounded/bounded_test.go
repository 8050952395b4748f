package bounded

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func bodyOf(size int) *Body { return NewBody(io.NopCloser(bytes.NewReader(make([]byte, size))), MiB) }

func TestBodyEndsAtItsLimit(t *testing.T) {
	if data, err := io.ReadAll(bodyOf(MiB)); err != nil || len(data) != MiB {
		t.Errorf("at the limit: got %d bytes, %v", len(data), err)
	}
	if data, err := io.ReadAll(bodyOf(MiB + 1)); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") || len(data) != MiB {
		t.Errorf("past the limit: got %d bytes, %v", len(data), err)
	}
}

func TestResetLimitAllowsTheNextItem(t *testing.T) {
	body := bodyOf(3 * MiB)
	for range 3 {
		if _, err := io.ReadFull(body, make([]byte, MiB)); err != nil {
			t.Fatal(err)
		}
		body.ResetLimit()
	}
}
