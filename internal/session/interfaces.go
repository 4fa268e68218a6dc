package session

import (
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/commas"
	"github.com/ferry/ferry/internal/fault"
)

// hostAddress is one of this host's, with its network's prefix.
type hostAddress struct {
	netip.Prefix
	nic string
}

// hostAddresses leaves out loopback and link-local ones.
func hostAddresses() (found []hostAddress) {
	nics, _ := net.Interfaces() // loopback is left
	for _, nic := range nics {
		addresses, _ := nic.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				found = append(found, hostAddress{prefix, nic.Name})
			}
		}
	}
	return found
}

// loopback is IPv4's, unless the host has only IPv6's.
func loopback() netip.Addr {
	four, six := netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()
	addresses, _ := net.InterfaceAddrs() // listening tells of a shortage
	has := func(ip netip.Addr) bool {
		return slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") })
	}
	if has(six) && !has(four) {
		return six
	}
	return four
}

func nicWith(addresses []hostAddress, ip netip.Addr) string {
	if i := slices.IndexFunc(addresses, func(a hostAddress) bool { return a.Addr() == ip }); i >= 0 {
		return addresses[i].nic
	}
	return ""
}

func ipOf(address net.Addr) netip.Addr {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}

// nicChoice is Config.Interfaces, parsed. As for RDMA devices, a ^ leaves out its name and all after it.
type nicChoice struct{ wanted, unwanted []string }

func parseNICChoice(typed []string) (c nicChoice, err error) {
	list := &c.wanted
	for _, word := range commas.Split(typed...) {
		pattern, excluded := strings.CutPrefix(strings.ToLower(word), "^")
		if excluded {
			list = &c.unwanted
		}
		if _, err := path.Match(pattern, ""); err != nil {
			return c, fault.New(fault.ErrInvalid, "%q in Interfaces is not like eth0, ib* or ^docker0", word)
		}
		if pattern != "" && pattern != "all" {
			*list = append(*list, pattern)
		}
	}
	if len(c.wanted) == 0 {
		return c, nil
	}
	nics, _ := net.Interfaces()
	var names []string
	for _, nic := range nics {
		names = append(names, nic.Name)
	}
	if !slices.ContainsFunc(names, c.allows) {
		return c, fault.New(fault.ErrInvalid, "Interfaces %q allows none of this host's: %s", strings.Join(typed, ","), strings.Join(names, ", "))
	}
	return c, nil
}

func (c nicChoice) allowsAll() bool { return len(c.wanted)+len(c.unwanted) == 0 }

// allows takes an empty name for loopback, which is always allowed.
func (c nicChoice) allows(nic string) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, strings.ToLower(nic)) // checked when parsed
		return ok
	}
	return nic == "" || !slices.ContainsFunc(c.unwanted, matches) && (len(c.wanted) == 0 || slices.ContainsFunc(c.wanted, matches))
}

// checkInterface refuses an address of this host's that Interfaces leaves out.
func (e *Endpoint) checkInterface(ip netip.Addr) error {
	if e.nics.allowsAll() || !ip.IsGlobalUnicast() {
		return nil
	}
	if nic := nicWith(hostAddresses(), ip); !e.nics.allows(nic) {
		return fault.New(fault.ErrInvalid, "%v is on %s, which Interfaces leaves out", ip, nic)
	}
	return nil
}
