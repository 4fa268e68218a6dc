package main

import (
	"net"
	"strconv"
	"strings"
)

// listenAddress completes a port alone, or a host alone, to a host:port.
func listenAddress(typed string) string {
	typed = strings.TrimSpace(typed)
	if _, _, err := net.SplitHostPort(typed); err == nil || typed == "" {
		return typed
	}
	if _, err := strconv.Atoi(typed); err == nil {
		return ":" + typed
	}
	return net.JoinHostPort(strings.Trim(typed, "[]"), "0")
}
