package settings

import (
	"net"
	"strconv"
	"strings"
)

// Address completes a port alone, or a host alone, to a host:port.
func Address(typed string) string {
	typed = strings.TrimSpace(typed)
	if _, _, err := net.SplitHostPort(typed); err == nil || typed == "" {
		return typed
	}
	if _, err := strconv.Atoi(typed); err == nil {
		return ":" + typed
	}
	return net.JoinHostPort(strings.Trim(typed, "[]"), "0")
}
