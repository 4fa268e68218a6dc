package rc

import (
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/commas"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/native"
	"github.com/ferry/ferry/internal/verbs"
)

// Options mirror rdma.Options.
type Options struct {
	Devices                              []string
	GID                                  string
	LID, MTU, TrafficClass, ServiceLevel int
}

// Driver is the means to use a host's NICs.
type Driver struct {
	Options
	Linker native.Linker
	// Library is the path of libibverbs.
	Library string
}

// choice is Options, checked and parsed.
type choice struct {
	Options
	wanted, unwanted []string
	// gidIndex is -1, and gidPrefix invalid, unless GID gives them.
	gidIndex  int
	gidPrefix netip.Prefix
}

func (o Options) parse() (choice, error) {
	c := choice{Options: o, gidIndex: -1}
	for _, number := range []struct {
		name        string
		value, most int
	}{{"LID", o.LID, 0xbfff}, {"traffic class", o.TrafficClass, 255}, {"service level", o.ServiceLevel, 15}} {
		if number.value < 0 || number.value > number.most {
			return c, fault.New(fault.ErrInvalid, "the RDMA %s %d is not between 0 and %d", number.name, number.value, number.most)
		}
	}
	if o.MTU != 0 && (o.MTU < 256 || o.MTU > 4096 || bits.OnesCount(uint(o.MTU)) != 1) {
		return c, fault.New(fault.ErrInvalid, "the RDMA MTU %d is none of 256, 512, 1024, 2048 and 4096", o.MTU)
	}
	if err := c.parseDevices(); err != nil {
		return c, err
	}
	return c, c.parseGID(strings.TrimSpace(o.GID))
}

func (c *choice) parseDevices() error {
	list := &c.wanted
	for _, typed := range commas.Split(c.Devices...) {
		name, excluded := strings.CutPrefix(strings.ToLower(typed), "^")
		if excluded {
			list = &c.unwanted
		}
		if device, port, named := strings.Cut(name, ":"); named {
			n, err := strconv.ParseUint(port, 10, 8)
			if err != nil || n == 0 || device == "" {
				return fault.New(fault.ErrInvalid, "the RDMA device %q is not like mlx5_0 or mlx5_0:1", typed)
			}
			name = portName(device, uint8(n))
		}
		if name != "" && name != "all" {
			*list = append(*list, name)
		}
	}
	return nil
}

func (c *choice) parseGID(typed string) error {
	if index, err := strconv.ParseUint(typed, 10, 8); err == nil {
		c.gidIndex = int(index)
	} else if address, err := netip.ParseAddr(typed); err == nil {
		c.gidPrefix = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	} else if c.gidPrefix, err = netip.ParsePrefix(typed); err != nil && typed != "" {
		return fault.New(fault.ErrInvalid, "the RDMA GID %q is not an index, an address or a prefix like 10.0.0.0/8", typed)
	}
	return nil
}

func portName(device string, port uint8) string { return fmt.Sprintf("%s:%d", device, port) }

// mayUse says whether any port of a device may be used.
func (c *choice) mayUse(device string) bool {
	device = strings.ToLower(device)
	onDevice := func(name string) bool { return name == device || strings.HasPrefix(name, device+":") }
	return !slices.Contains(c.unwanted, device) && (len(c.wanted) == 0 || slices.ContainsFunc(c.wanted, onDevice))
}

func (c *choice) mayUsePort(device string, port uint8) bool {
	device = strings.ToLower(device)
	names := func(name string) bool { return name == device || name == portName(device, port) }
	return !slices.ContainsFunc(c.unwanted, names) && (len(c.wanted) == 0 || slices.ContainsFunc(c.wanted, names))
}

func (c *choice) mayUseGID(e verbs.GIDEntry) bool {
	return (c.gidIndex < 0 || int(e.Index) == c.gidIndex) && (!c.gidPrefix.IsValid() || c.gidPrefix.Contains(asIP(e.GID)))
}

func asIP(gid [16]byte) netip.Addr { return netip.AddrFrom16(gid).Unmap() }
