//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/testkit"
)

func TestOddTreeOnEveryTransport(t *testing.T) {
	long := strings.Repeat("n", 255)
	source := tree(t, files{
		"with space": "1", "模型/вес.bin": "2", "new\nline": "3", "caf\xe9/\xff": "4", "-rf": "5", `back\slash`: "6",
		"empty": "", "hollow/inner/": "", long + "/" + long: "7", "a/z": "8", "a.txt": "9", "a/" + partial + "/x": "0",
		"one part": noise(part), "three parts": noise(2*part + 1), "run": "#!/bin/sh",
	})
	for path, mode := range map[string]fs.FileMode{"run": 0o755, "a.txt": 0o400, "a": 0o750, "hollow": 0o777 | fs.ModeSticky} {
		testkit.Must(t, os.Chmod(source+"/"+path, mode))
	}
	for transports, route := range map[string]string{"": "shm/map", "shm/ring": "shm/ring", " TCP, ": "tcp"} {
		t.Run(route, func(t *testing.T) {
			ticket := command(t, "serve", source).with("FERRY_TRANSPORTS=" + transports).ticket()
			destination := t.TempDir() + "/not/yet/there/"
			command(t, "pull", "--transports", transports, ticket, destination).succeeds("14 files", "13 MB received", "B/s", "over "+route)
			sameTrees(t, source, destination)
		})
	}
}

// So many small files are written in a quicker way, and so many folders are listed by several walks.
func TestADeepTreeOfSmallFilesKeepsItsModes(t *testing.T) {
	source, destination := t.TempDir(), t.TempDir()
	for i := range 200 {
		name := strings.Repeat(fmt.Sprint("d", i%3, "/"), i%17) + fmt.Sprint("f", i)
		put(t, source, files{name: noise(i * i), fmt.Sprint("hollow", i%5, "/"): ""})
		testkit.Must(t, os.Chmod(source+"/"+name, []fs.FileMode{0o644, 0o777, 0o400, 0o662}[i%4]))
	}
	put(t, source, files{"d1/odd": noise(folder.LargePart + 4097), "d1/odder": noise(part + folder.LargePart + 1)})
	pull(t, serve(t, source), destination).succeeds("202 files")
	sameTrees(t, source, destination)
}

func TestEmptyFolder(t *testing.T) {
	source, destination := t.TempDir(), t.TempDir()+"/new"
	testkit.Must(t, os.Chmod(source, 0o700))
	pull(t, serve(t, source), destination).succeeds("0 files", "over shm/map")
	sameTrees(t, source, destination)
	if info, err := os.Stat(destination); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the copy of a private folder is %v, %v", info.Mode(), err)
	}
}

// quickDir lies in memory if there is room, since a slow disk takes a minute to delete many files.
func quickDir(t *testing.T) string {
	var shm syscall.Statfs_t
	if syscall.Statfs("/dev/shm", &shm) != nil || shm.Bavail*uint64(shm.Bsize) < 2<<30 || shm.Ffree < 300_000 {
		return t.TempDir()
	}
	dir, err := os.MkdirTemp("/dev/shm", "e2e")
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, os.RemoveAll(dir)) })
	return dir
}

func TestHundredThousandFiles(t *testing.T) {
	source, destination := quickDir(t), quickDir(t)
	// Most are hard links, which are quick to make.
	const distinct = 997
	for i := range 100_000 {
		name := fmt.Sprint(i/1000, "/", i)
		if i%1000 == 0 {
			testkit.Must(t, os.Mkdir(fmt.Sprint(source, "/", i/1000), 0o755))
		}
		if i < distinct {
			put(t, source, files{name: name})
		} else {
			testkit.Must(t, os.Link(fmt.Sprint(source, "/0/", i%distinct), source+"/"+name))
		}
	}
	pull(t, serve(t, source), destination).succeeds("100,000 files")
	sameTrees(t, source, destination)
}

func TestManyReadersAtOnce(t *testing.T) {
	source := tree(t, files{"large": noise(3 * part), "in/small": "x"})
	ticket := serve(t, source)
	readers := map[string]*process{}
	for range 12 {
		destination := t.TempDir()
		readers[destination] = pull(t, ticket, destination).start()
	}
	for destination, reader := range readers {
		reader.succeeds()
		sameTrees(t, source, destination)
	}
}

func TestLinksAreFollowed(t *testing.T) {
	cache := tree(t, files{"blobs/1234": "weights", "snapshot/lib/a": "a"})
	testkit.Must(t, os.Symlink("../blobs/1234", cache+"/snapshot/model.safetensors"))
	testkit.Must(t, os.Symlink("lib", cache+"/snapshot/lib64"))
	testkit.Must(t, os.Symlink("snapshot", cache+"/latest"))
	destination := t.TempDir()
	pull(t, serve(t, cache+"/latest"), destination).succeeds("3 files")
	sameTrees(t, cache+"/snapshot", destination)
	if info, err := os.Lstat(destination + "/model.safetensors"); err != nil || !info.Mode().IsRegular() {
		t.Errorf("got %v, %v, want a regular file", info, err)
	}
}

func TestWhatCannotBeCopiedIsNamed(t *testing.T) {
	source := sharedDir(t)
	put(t, source, files{"good": "g", "secret": "s", "shut/in": "i", partial + "/x": "x"})
	testkit.Must(t, os.Chmod(source+"/secret", 0))
	testkit.Must(t, os.Chmod(source+"/shut", 0))
	testkit.Must(t, syscall.Mkfifo(source+"/pipe\x1b[2J", 0o644))
	links := map[string]string{"dangling": "nowhere", "circle": "circle", "up": "."}
	for name, target := range links {
		testkit.Must(t, os.Symlink(target, source+"/"+name))
		defer func() { testkit.Must(t, os.Remove(source+"/"+name)) }()
	}
	destination := t.TempDir()
	reader := pull(t, command(t, "serve", source).unprivileged().ticket(), destination)
	reader.fails("all but 7 entries")
	mentions(t, reader.stdout.String(), `"secret": permission denied`, `"shut": permission denied`, `"pipe\x1b[2J": a device`,
		`"dangling": a link`, `"circle": a link`, `"up": a link to a folder that contains it`, `"`+partial+`": `)
	holdsOnly(t, destination, "good")
}

func TestALinkUpwardsServesNoNeighbour(t *testing.T) {
	parent := tree(t, files{"served/f": "f", "private": "p", "shelf/linked/g": "g", "shelf/private": "p", "shelf/beside/h": "h"})
	for name, target := range map[string]string{
		"served/up": "..", "served/linked": "../shelf/linked", "shelf/linked/up": "..", "shelf/linked/beside": "../beside",
	} {
		testkit.Must(t, os.Symlink(target, parent+"/"+name))
	}
	destination := t.TempDir()
	reader := pull(t, serve(t, parent+"/served"), destination)
	reader.fails("all but 2 entries")
	mentions(t, reader.stdout.String(), `"up": a link to a folder that contains it`, `"linked/up": a link`)
	sameTrees(t, tree(t, files{"f": "f", "linked/g": "g", "linked/beside/h": "h"}), destination)
}

func TestSetuidIsDropped(t *testing.T) {
	source, destination := tree(t, files{"su": "x"}), t.TempDir()
	testkit.Must(t, os.Chmod(source+"/su", 0o755|fs.ModeSetuid|fs.ModeSetgid))
	pull(t, serve(t, source), destination).succeeds()
	if info, err := os.Stat(destination + "/su"); err != nil || info.Mode() != 0o755 {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
}

func TestReadOnlyTreeIsCopiedAndUpdatedWithoutPrivileges(t *testing.T) {
	source, destination := sharedDir(t), sharedDir(t)+"/copy"
	ticket := serve(t, source)
	for _, content := range []string{"first", "second"} {
		put(t, source, files{"mod/pkg/f": content, "mod/" + content + "/g": content})
		paths := []string{"mod/pkg/f", "mod/pkg", "mod/" + content, "mod"}
		for _, path := range paths {
			testkit.Must(t, os.Chmod(source+"/"+path, 0o555))
		}
		pull(t, ticket, destination).unprivileged().succeeds()
		sameTrees(t, source, destination)
		for _, path := range paths {
			testkit.Must(t, os.Chmod(source+"/"+path, 0o755))
		}
	}
}
