package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/bench/internal/netns"
)

const (
	// rcloneRemote is a remote that flags and the AWS variables describe.
	rcloneRemote = ":s3:"
	// rcloneThrift leaves one request for each object or part, and a download's listing, and hashes nothing.
	rcloneThrift = "--s3-provider SeaweedFS --s3-env-auth --s3-no-check-bucket --s3-no-head --s3-no-head-object " +
		"--s3-disable-checksum --s3-use-unsigned-payload=true --ignore-checksum --ignore-size --use-server-modtime --no-check-dest --no-traverse " +
		"--inplace --local-no-set-modtime --local-no-check-updated --local-no-preallocate --no-update-dir-modtime --retries 1"
	rcloneStartTimeout = 30 * time.Second
)

// An rclone is a daemon with one setting. Like ferry it is already running when a turn starts, and
// keeps its connections and buffers between turns.
type rclone struct {
	endpoint, setting string

	dir     string
	process *exec.Cmd
	// ended closes when the process has, and said may be read.
	ended  chan struct{}
	said   bytes.Buffer
	client http.Client
}

func (r *rclone) start(ctx context.Context) (err error) {
	// Only this user can reach a socket in there.
	if r.dir, err = os.MkdirTemp("", "rclone"); err != nil {
		return err
	}
	socket := filepath.Join(r.dir, "socket")
	r.client.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	args := []string{"rcd", "--rc-addr", "unix://" + socket, "--rc-no-auth", "--config", "", "--cache-dir", r.dir, "--s3-endpoint", r.endpoint}
	process := exec.Command("rclone", slices.Concat(args, strings.Fields(rcloneThrift), strings.Fields(r.setting))...)
	process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RCLONE_") })
	process.Stderr, process.SysProcAttr = &r.said, netns.DiesWithParent()
	if err := process.Start(); err != nil {
		return err
	}
	r.process, r.ended = process, make(chan struct{})
	go func() {
		_ = process.Wait()
		close(r.ended)
	}()
	ctx, cancel := context.WithTimeout(ctx, rcloneStartTimeout)
	defer cancel()
	for r.call(ctx, "rc/noop", map[string]string{}) != nil {
		select {
		case <-r.ended:
			return fmt.Errorf("rclone ended: %s", strings.TrimSpace(r.said.String()))
		case <-ctx.Done():
			return fmt.Errorf("starting rclone: %w", ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func (r *rclone) stop() {
	if r.process != nil {
		_ = r.process.Process.Kill()
		<-r.ended
	}
	r.client.CloseIdleConnections()
	_ = os.RemoveAll(r.dir)
}

func (r *rclone) call(ctx context.Context, method string, parameters map[string]string) error {
	body, err := json.Marshal(parameters)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("rclone %s: %s", method, strings.Join(strings.Fields(string(answer)), " "))
	}
	return err
}

func (r *rclone) timeCopy(ctx context.Context, from, to string) (time.Duration, error) {
	if r.process == nil {
		if err := r.start(ctx); err != nil {
			return 0, err
		}
	}
	// Setting up the two remotes is start-up too.
	for _, remote := range []string{from, to} {
		if err := r.call(ctx, "operations/fsinfo", map[string]string{"fs": remote}); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := r.call(ctx, "sync/copy", map[string]string{"srcFs": from, "dstFs": to})
	return time.Since(start), err
}
