// Package version describes the build, for the tool and the C library alike.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Text has what the go command stamped: a tag, a commit's pseudo-version, or "(devel)".
func Text() string {
	module := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		module = build.Main.Version
	}
	return fmt.Sprintf("ferry %s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
