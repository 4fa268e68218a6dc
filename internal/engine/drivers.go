package engine

import (
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/gpu"
	"github.com/ferry/ferry/internal/transport/rc"
)

// Driver is behind ferry.Driver.
type Driver interface{ install(*Config) error }

// RDMA is the Driver of that route.
type RDMA rc.Driver

func (d RDMA) install(c *Config) error {
	if c.rdma != nil {
		return fault.New(fault.ErrInvalid, "Drivers has two for RDMA")
	}
	c.rdma = (*rc.Driver)(&d)
	return nil
}

// CUDA is the Driver for GPU memory.
type CUDA gpu.Driver

func (d CUDA) install(c *Config) error {
	if c.cuda != nil {
		return fault.New(fault.ErrInvalid, "Drivers has two for CUDA")
	}
	c.cuda = (*gpu.Driver)(&d)
	return nil
}

// Sysfs is a Driver for tests. It names a folder that stands for /sys.
type Sysfs string

func (s Sysfs) install(c *Config) error {
	c.sysfs = string(s)
	return nil
}
