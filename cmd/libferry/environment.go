//go:build linux

package main

// extern char **environ;
import "C"

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

// refreshEnvironment brings Go's copy of the variables that matter up to date. It was made when the
// library was loaded, and programs set theirs later too.
func refreshEnvironment() {
	matters := regexp.MustCompile(`^(FERRY|NIXL|UCX|AWS)_`).MatchString
	now := map[string]string{}
	for at := C.environ; at != nil && *at != nil; at = (**C.char)(unsafe.Add(unsafe.Pointer(at), unsafe.Sizeof(at))) {
		if name, value, _ := strings.Cut(C.GoString(*at), "="); matters(name) {
			now[name] = value
		}
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if _, still := now[name]; !still && matters(name) {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range now {
		if os.Getenv(name) != value {
			_ = os.Setenv(name, value)
		}
	}
}
