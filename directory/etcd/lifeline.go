package etcd

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// A lifeline is an abstract Unix socket that a publication holds, and that the kernel removes with
// its process. Its absence proves the holder dead, which a failed dial to the agent never does: a
// firewall or a decoy address refuses just the same.
func lifeline(holder string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: "@ferry-holder-" + holder}
}

// thisPlace names the space of abstract sockets that this process sees: one network namespace in
// one boot of a Linux kernel. It is empty where that is unknown.
func thisPlace() string {
	boot, noBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, noNamespace := os.Readlink("/proc/self/ns/net")
	addresses, noAddresses := net.InterfaceAddrs()
	if errors.Join(noBoot, noNamespace, noAddresses) != nil {
		return ""
	}
	sum := sha256.New()
	fmt.Fprintln(sum, string(boot), namespace)
	// Clones of a running virtual machine share both, and differ in their addresses.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			fmt.Fprintln(sum, network.IP)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// tryLifeline says whether a listing's holder is alive, dead or unknown.
func (d *Directory) tryLifeline(l listing) fate {
	if l.place == "" || l.place != d.place || l.holder == "" {
		return unknown
	}
	conn, err := net.DialUnix("unixgram", nil, lifeline(l.holder))
	switch {
	case err == nil:
		conn.Close()
		return alive
	case errors.Is(err, syscall.ECONNREFUSED):
		return dead
	}
	return unknown
}
