package main

import "github.com/ferry/ferry"

// A place is where two processes seem to be to each other, by the name of the transport for that.
type place string

const (
	oneHost place = "shm"
	overTCP place = "tcp"
)

func (p place) title() string { return map[place]string{oneHost: "One host", overTCP: "TCP"}[p] }

func (p place) config() ferry.Config { return ferry.Config{Transports: []string{string(p)}} }
