//go:build linux

package nixl

import (
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/settings"
	"github.com/ferry/ferry/internal/wire"
)

// devices are the addresses that an agent may use. nil allows all.
type devices []netip.Addr

// findDevices takes interfaces, and RDMA devices for their interfaces. A leading ^ turns the list around.
func findDevices(typed string, log *slog.Logger) (devices, error) {
	list, excluding := strings.CutPrefix(strings.TrimSpace(typed), "^")
	names := settings.Split(list)
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "all") }) {
		return nil, nil
	}
	named, rdma := map[string]bool{}, false
	for _, name := range names {
		named[name] = true
		device, _, _ := strings.Cut(name, ":")
		device = filepath.Join("/sys/class/infiniband", device, "device")
		_, err := os.Stat(device)
		rdma = rdma || err == nil
		links, _ := os.ReadDir(filepath.Join(device, "net"))
		for _, link := range links {
			named[link.Name()] = true
		}
	}
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var found devices
	for _, link := range links {
		if named[link.Name] != excluding && link.Flags&net.FlagUp != 0 {
			found = append(found, addressesOf(link)...)
		}
	}
	if found == nil && rdma {
		log.Warn("the RDMA devices have no IP address, so TCP may use any interface", "devices", typed)
	} else if found == nil {
		return nil, refuse(Backend, "of the devices %q (device_list or UCX_NET_DEVICES), none is up and has an address", typed)
	}
	return found, nil
}

func addressesOf(link net.Interface) (found devices) {
	addresses, _ := link.Addrs()
	for _, a := range addresses {
		if p, err := netip.ParsePrefix(a.String()); err == nil && !p.Addr().IsLinkLocalUnicast() {
			found = append(found, p.Addr())
		}
	}
	// One address for an interface lets the agent accept there alone.
	if i := slices.IndexFunc(found, netip.Addr.Is4); i >= 0 {
		return found[i : i+1]
	}
	return found
}

func (d devices) listen() string {
	if len(d) == 1 {
		return netip.AddrPortFrom(d[0], 0).String()
	}
	return ":0"
}

func (d devices) keep(addresses []wire.Address) []wire.Address {
	return slices.DeleteFunc(addresses, func(a wire.Address) bool {
		tcp, err := netip.ParseAddrPort(a.Text)
		return d != nil && err == nil && !slices.Contains(d, tcp.Addr())
	})
}
