//go:build linux

package nixl

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/s3url"
	"github.com/ferry/ferry/internal/settings"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/storage/file"
	"github.com/ferry/ferry/storage/object"
)

// openFile takes the device for a descriptor, unless the meta information is like "rw,create:PATH".
func (a *Agent) openFile(e *entry) (err error) {
	opts := &file.Options{Size: e.bound()}
	if modes, path, ok := strings.Cut(e.meta, ":"); ok && setModes(opts, strings.Split(modes, ",")) {
		if e.path = path; a.meansAnotherFile(e) {
			return errAnotherFile
		}
		e.region, err = file.Open(a.core, path, opts)
		return err
	}
	if e.device > math.MaxInt32 {
		return errors.New("the device is no file descriptor")
	}
	// A copy, since the caller may close its own while registered, and the number then come to mean another file.
	if e.file, err = sys.CopyForeign(int(e.device)); err != nil {
		return err
	}
	if a.meansAnotherFile(e) {
		return errAnotherFile
	}
	e.region, err = file.FromFile(a.core, e.file, opts)
	return err
}

var errAnotherFile = errors.New("its device is still registered for another file")

func (a *Agent) meansAnotherFile(e *entry) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.self.table.shelves[e.space]
	if s == nil {
		return false
	}
	known := s.entries[slices.IndexFunc(s.entries, func(e *entry) bool { return !e.gone })]
	if e.file == nil || known.file == nil {
		return e.path != known.path
	}
	theirs, _ := known.file.Stat()
	ours, _ := e.file.Stat()
	return !os.SameFile(ours, theirs)
}

func setModes(opts *file.Options, modes []string) bool {
	if modes[0] != "ro" && modes[0] != "rw" || slices.ContainsFunc(modes[1:], func(mode string) bool {
		return !slices.Contains([]string{"create", "direct", "sync", "noatime"}, mode)
	}) {
		return false
	}
	if modes[0] == "ro" {
		opts.Region.Prot = ferry.LocalRead | ferry.RemoteRead
	}
	opts.Create, opts.Direct, opts.Durable = slices.Contains(modes, "create"), slices.Contains(modes, "direct"), slices.Contains(modes, "sync")
	return true
}

// OpenBucket takes the parameters of NIXL's OBJ back end, and returns the names that mean nothing here.
func (a *Agent) OpenBucket(parameters map[string]string) (unused []string, err error) {
	take := func(name string) string {
		defer delete(parameters, name)
		return strings.TrimSpace(parameters[name])
	}
	bucket := settings.Or(take("bucket"), "AWS_DEFAULT_BUCKET")
	if bucket == "" {
		return nil, refuse(Backend, `the OBJ back end needs the parameter "bucket", or AWS_DEFAULT_BUCKET`)
	}
	opts := s3url.Options{
		Endpoint: settings.Or(take("endpoint_override"), "AWS_ENDPOINT_OVERRIDE"), Region: take("region"),
		AccessKey: take("access_key"), SecretKey: take("secret_key"), SessionToken: take("session_token"), CABundle: take("ca_bundle"),
		VirtualHosts:          strings.EqualFold(take("use_virtual_addressing"), "true"),
		OnlyRequiredChecksums: strings.EqualFold(take("req_checksum"), "required"),
	}
	scheme := "https://"
	if strings.EqualFold(take("scheme"), "http") {
		scheme = "http://"
	}
	if opts.Endpoint != "" && !strings.Contains(opts.Endpoint, "://") {
		opts.Endpoint = scheme + opts.Endpoint
	}
	ctx, cancel := a.patience(a.ctx)
	defer cancel()
	location, err := s3url.OpenWith(ctx, "s3://"+bucket, opts)
	if err != nil {
		return nil, statusError{err, Backend}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bucket = location
	return slices.Sorted(maps.Keys(parameters)), nil
}

func (a *Agent) objects() (*s3url.Location, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bucket == nil {
		return nil, refuse(NotFound, "the agent has no OBJ back end")
	}
	return a.bucket, nil
}

func objectKey(in *s3url.Location, device uint64, meta string) string {
	if meta == "" {
		meta = strconv.FormatUint(device, 10)
	}
	return in.Prefix + meta
}

func (a *Agent) openObject(e *entry) error {
	in, err := a.objects()
	if err == nil {
		e.region, err = in.Objects.Open(a.ctx, a.core, objectKey(in, e.device, e.meta), &object.Options{Size: e.bound(), AnyLength: true})
	}
	return err
}

// Query describes each file or object that the meta information names, with nil for a missing one.
func (a *Agent) Query(d Descriptors) ([]map[string]string, error) {
	if d.Kind == Object {
		return a.queryObjects(d)
	}
	answers := make([]map[string]string, len(d.Metas))
	for i, path := range d.Metas {
		if info, err := os.Stat(string(path)); err == nil {
			answers[i] = map[string]string{
				"size": fmt.Sprint(info.Size()), "mode": fmt.Sprint(sys.RawMode(info)), "mtime": fmt.Sprint(info.ModTime().Unix()),
			}
		}
	}
	return answers, nil
}

func (a *Agent) queryObjects(d Descriptors) ([]map[string]string, error) {
	in, err := a.objects()
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(d.Metas))
	for i, meta := range d.Metas {
		keys[i] = objectKey(in, d.place(i).device, string(meta))
	}
	ctx, cancel := a.patience(a.ctx)
	defer cancel()
	infos, err := in.Objects.Stat(ctx, keys)
	answers := make([]map[string]string, len(infos))
	for i, info := range infos {
		if info.Err != nil {
			return nil, statusError{info.Err, Backend}
		}
		if info.Exists {
			answers[i] = map[string]string{"size": fmt.Sprint(info.Size)}
		}
	}
	return answers, err
}
