package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/netns"
	"github.com/ferry/ferry/internal/benchkit"
	"golang.org/x/sync/errgroup"
)

// rsyncPort is free, since the network namespace is new.
const rsyncPort = 18730

// A copier fills an empty folder with a copy of what it serves.
type copier func(ctx context.Context, s contest.Setting, to string) error

// Neither rival keeps owners or times, since ferry doesn't.
var (
	rsyncTunings = []contest.Setting{
		"--whole-file --inplace", "--whole-file --inplace --checksum-choice=none",
		"--whole-file --inplace --checksum-choice=none --preallocate",
	}
	tarTunings = []contest.Setting{"--blocking-factor=128", "--blocking-factor=512", "--blocking-factor=2048"}
)

func (b *bench) serveFerry(ctx context.Context, from string) (*process, copier, error) {
	server := command(ctx, b.built("ferry"), "serve --", from)
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, nil, err
	}
	ticket, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		server.stop()
		return nil, nil, server.explain(fmt.Errorf("no ticket: %w", err))
	}
	return server, func(ctx context.Context, s contest.Setting, to string) error {
		return command(ctx, b.built("ferry"), contest.Setting("FERRY_TICKET="+strings.TrimSpace(ticket)+" pull").With(s), "--", to).run()
	}, nil
}

// serveRsync puts its configuration beside the folder.
func (b *bench) serveRsync(ctx context.Context, from string) (*process, copier, error) {
	config := "use chroot = no\nreverse lookup = no\nlog file = /dev/null\n"
	if os.Geteuid() == 0 {
		config += "uid = 0\ngid = 0\n" // or it would read as nobody
	}
	file := filepath.Join(filepath.Dir(from), "rsyncd.conf")
	if err := os.WriteFile(file, []byte(config+"[source]\npath = "+from+"\n"), 0o600); err != nil {
		return nil, nil, err
	}
	server := command(ctx, b.installed("rsync"), "--daemon --no-detach --address 127.0.0.1", "--port", strconv.Itoa(rsyncPort), "--config", file)
	if err := server.Start(); err != nil {
		return nil, nil, err
	}
	starting, cancel := context.WithTimeout(ctx, benchkit.CloseTimeout)
	defer cancel()
	if err := netns.AwaitListener(starting, rsyncPort); err != nil {
		server.stop()
		return nil, nil, server.explain(err)
	}
	return server, func(ctx context.Context, s contest.Setting, to string) error {
		return command(ctx, b.installed("rsync"), s, "--recursive", "--perms", fmt.Sprintf("rsync://127.0.0.1:%d/source/", rsyncPort), to).run()
	}, nil
}

// tarFrom gives each tar its end of a TCP connection, so that no program such as nc lies between them.
func (b *bench) tarFrom(from string) copier {
	return func(ctx context.Context, s contest.Setting, to string) error {
		sending, receiving, err := connectedSockets()
		if err != nil {
			return err
		}
		both, ctx := errgroup.WithContext(ctx)
		pack := command(ctx, b.installed("tar"), s, "--create", "--file=-", "--directory", from, ".")
		unpack := command(ctx, b.installed("tar"), s, "--extract", "--file=-", "--touch", "--no-same-owner", "--directory", to)
		pack.Stdout, unpack.Stdin = sending, receiving
		both.Go(func() error { return errors.Join(pack.run(), sending.Close()) })
		both.Go(unpack.run)
		return errors.Join(both.Wait(), receiving.Close())
	}
}

func connectedSockets() (dialled, accepted *os.File, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if dialled, err = blockingFile(net.Dial("tcp", listener.Addr().String())); err != nil {
		return nil, nil, err
	}
	if accepted, err = blockingFile(listener.Accept()); err != nil {
		return nil, nil, errors.Join(err, dialled.Close())
	}
	return dialled, accepted, nil
}

// blockingFile takes a connection over, for another program.
func blockingFile(conn net.Conn, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*net.TCPConn).File()
}
