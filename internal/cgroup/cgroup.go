// Package cgroup reads the limits on memory that Linux's control groups put on this process, in version 1 or 2.
package cgroup

import (
	"path"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/sys"
)

// files are those of one version, whose memory.stat has the prefix before the counts of a whole subtree.
type files struct{ limit, usage, prefix string }

var byController = map[string]files{
	"":       {"memory.max", "memory.current", ""},
	"memory": {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

// A Group is the process's own, or one above it.
type Group struct {
	folder string
	files  files
}

// Groups lists those that may limit the process's memory. Some may have no folder in a container.
func Groups(procfs, sysfs string) (groups []Group) {
	for line := range strings.Lines(sys.Attribute(procfs, "self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		files, counts := byController[controller]
		for group = path.Clean("/" + group); counts; group, counts = path.Dir(group), group != "/" {
			groups = append(groups, Group{path.Join(sysfs, "fs/cgroup", controller, group), files})
		}
	}
	return groups
}

// LimitFile is the path of the file that holds the limit.
func (g Group) LimitFile() string { return path.Join(g.folder, g.files.limit) }

// Room is how much more the group can take before the kernel kills in it. Cached files would be dropped first.
func (g Group) Room() (bytes int64, limited bool) {
	limit, err := strconv.ParseInt(sys.Attribute(g.LimitFile()), 10, 64)
	if err != nil || limit >= 1<<62 { // which is how version 1 says that there is none
		return 0, false
	}
	used, _ := strconv.ParseInt(sys.Attribute(g.folder, g.files.usage), 10, 64)
	for line := range strings.Lines(sys.Attribute(g.folder, "memory.stat")) {
		name, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == g.files.prefix+"active_file" || name == g.files.prefix+"inactive_file" || name == "slab_reclaimable" {
			reclaimable, _ := strconv.ParseInt(count, 10, 64)
			used -= reclaimable
		}
	}
	return max(limit-max(used, 0), 0), true
}
