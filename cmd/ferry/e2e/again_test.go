//go:build linux

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

func TestAgainFetchesOnlyWhatDiffers(t *testing.T) {
	large := noise(3 * part)
	source, destination := tree(t, files{"in/large": large, "small": "right", "empty": ""}), t.TempDir()
	ticket := serve(t, source)
	pull(t, ticket, destination).succeeds("13 MB received")
	before, err := os.Stat(destination + "/in/large")
	testkit.Must(t, err)
	pull(t, ticket, destination).succeeds(" 0 B received", "13 MB already there", "over shm/map")
	if after, err := os.Stat(destination + "/in/large"); err != nil || !os.SameFile(before, after) {
		t.Errorf("a file that was right was replaced: %v", err)
	}

	for _, c := range []struct {
		damage   files
		received string
	}{
		{files{"small": "wrong"}, " 5 B"},
		{files{"small": "right and more", "empty": "not"}, " 0 B"},
		{files{"in/large": large[:part+7] + "xx" + large[part+9:]}, " 4.2 MB"},
		{files{"in/large": large[:part+7]}, " 8.4 MB"},
		{files{"in/large": large + "tail"}, " 0 B"},
	} {
		put(t, destination, c.damage)
		pull(t, ticket, destination).succeeds(c.received + " received")
		sameTrees(t, source, destination)
	}

	testkit.Must(t, os.Chmod(source+"/small", 0o600))
	testkit.Must(t, os.Chmod(source+"/in", 0o700))
	put(t, source, files{"in/large": "now small", "in/new/file": "n"})
	pull(t, ticket, destination).succeeds("10 B received")
	sameTrees(t, source, destination)
}

// This test writes the stored form by hand, so it also pins that.
func TestAPartialPullIsCheckedAndResumed(t *testing.T) {
	large := noise(4 * part)
	source := tree(t, files{"in/large": large, "whole": "w", "shrunk": "s", "was a folder": "f", "was a file/": ""})
	outside := tree(t, files{"victim": "v"})
	destination := tree(t, files{
		partial + "/in/large":       large[:part] + string(make([]byte, part)) + large[2*part:3*part+5],
		partial + "/in/gone":        "no longer served",
		partial + "/whole":          "w",
		partial + "/shrunk":         "s and more",
		partial + "/was a folder/x": "x",
	})
	testkit.Must(t, os.Chmod(destination+"/"+partial+"/whole", 0o400))
	testkit.Must(t, os.Symlink(outside, destination+"/"+partial+"/was a file"))
	pull(t, serve(t, source), destination).succeeds("8.4 MB received", "8.4 MB already there")
	sameTrees(t, source, destination)
	holdsOnly(t, outside, "victim")
}

func TestASignalLeavesAPullThatResumes(t *testing.T) {
	source := tree(t, files{"large": noise(4 * part)})
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		destination := t.TempDir()
		stalled := serveWithPause(t, source)
		reader := stalled.pullUntilPaused(destination)
		testkit.Must(t, reader.Process.Signal(signal))
		if signal != syscall.SIGKILL {
			reader.fails("interrupted")
		} else if reader.Wait() == nil {
			t.Fatal("a killed pull succeeded")
		}
		holdsOnly(t, destination)
		close(stalled.resume)
		pull(t, stalled.ticket, destination).succeeds("13 MB received", "4.2 MB already there")
		sameTrees(t, source, destination)
	}
}

func TestASecondPullIntoOneFolderIsRefused(t *testing.T) {
	source, destination := tree(t, files{"large": noise(2 * part)}), t.TempDir()
	stalled := serveWithPause(t, source)
	first := stalled.pullUntilPaused(destination)
	pull(t, stalled.ticket, destination).fails("another pull")
	close(stalled.resume)
	first.succeeds()
	sameTrees(t, source, destination)
}

func TestWhatIsInTheWayIsKept(t *testing.T) {
	source, outside := tree(t, files{"a": "a", "dir/in": "new", "file": "new"}), t.TempDir()
	ticket := serve(t, source)
	for words, obstacle := range map[string]files{
		`"dir": a file is in the way`:    {"dir": "mine"},
		`"file": a folder is in the way`: {"file/mine": "mine"},
		partial + `": a file is in the`:  {partial: "mine"},
	} {
		destination := tree(t, obstacle)
		pull(t, ticket, destination).fails(words)
		sameTrees(t, tree(t, obstacle), destination)
	}
	for _, name := range []string{"dir", partial} {
		destination := t.TempDir()
		testkit.Must(t, os.Symlink(outside, destination+"/"+name))
		pull(t, ticket, destination).fails(name, "a link is in the way")
		holdsOnly(t, outside)
	}
	pull(t, ticket, source+"/a").fails("not a folder")
}

func TestLinksInTheDestinationAreNotWrittenThrough(t *testing.T) {
	source := tree(t, files{"soft": "new", "hard": "new", "same": "same"})
	outsiders := files{"soft": "old", "hard": "old", "same": "same"}
	outside, destination := tree(t, outsiders), tree(t, files{"mine": "m"})
	testkit.Must(t, os.Chmod(source+"/same", 0o777))
	testkit.Must(t, os.Symlink(outside+"/soft", destination+"/soft"))
	testkit.Must(t, os.Link(outside+"/hard", destination+"/hard"))
	testkit.Must(t, os.Link(outside+"/same", destination+"/same"))
	pull(t, serve(t, source), destination).succeeds()
	sameTrees(t, tree(t, outsiders), outside)
	testkit.Must(t, os.Remove(destination+"/mine"))
	sameTrees(t, source, destination)
}

func TestAStagedHardLinkIsNotWrittenThrough(t *testing.T) {
	source, backup, destination := tree(t, files{"f": "new"}), tree(t, files{"f": "old"}), tree(t, files{partial + "/": ""})
	testkit.Must(t, os.Link(backup+"/f", destination+"/"+partial+"/f"))
	pull(t, serve(t, source), destination).succeeds()
	sameTrees(t, source, destination)
	hasContent(t, backup+"/f", "old")
}
