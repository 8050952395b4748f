package serve

import (
	"os"
	"runtime/debug"
)

// CollectBy has garbage collected before the process takes that much, so that
// a crowd's garbage does not cross a container's limit. It leaves a user's GOMEMLIMIT alone.
func CollectBy(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}
