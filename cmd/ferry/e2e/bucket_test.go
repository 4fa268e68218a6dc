//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/seaweed"
)

const shelf = "s3://" + seaweed.Bucket + "/"

// A site runs the tool against one S3 server.
type site struct {
	*seaweed.Server
	t *testing.T
}

func (s site) command(args ...string) *process { return command(s.t, args...).with(s.Env()...) }

func (s site) put(key, content string) {
	s.t.Helper()
	_, err := s.Client().PutObject(s.t.Context(), &s3.PutObjectInput{Bucket: aws.String(seaweed.Bucket), Key: &key, Body: strings.NewReader(content)})
	testkit.Must(s.t, err)
}

func (s site) keys(prefix string) (keys []string) {
	s.t.Helper()
	page, err := s.Client().ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: aws.String(seaweed.Bucket), Prefix: &prefix})
	testkit.Must(s.t, err)
	for _, object := range page.Contents {
		keys = append(keys, *object.Key)
	}
	return keys
}

func (s site) uploads() int {
	s.t.Helper()
	keys, err := s.Uploads()
	testkit.Must(s.t, err)
	return len(keys)
}

func (s site) holdsCopyOf(source, prefix string) {
	s.t.Helper()
	back := s.t.TempDir()
	pull(s.t, s.command("serve", shelf+prefix).ticket(), back).succeeds()
	sameTrees(s.t, source, back)
}

// uploadUntilPaused leaves a pull in the middle of a multipart upload.
func (s site) uploadUntilPaused(source, prefix string) (*pausingServer, *process) {
	stalled := serveWithPauseFrom(s.t, source, 8*part)
	reader := s.command("pull", stalled.ticket, shelf+prefix).start()
	eventually(s.t, "the upload", func() bool { return s.uploads() > 0 })
	return stalled, reader
}

func TestBuckets(t *testing.T) {
	server := seaweed.Start(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, site)
	}{
		{"a tree comes back the same", aTreeComesBackTheSame},
		{"a listing has several pages", aListingHasSeveralPages},
		{"again writes only what differs", againWritesOnlyWhatDiffers},
		{"lost modes are named", lostModesAreNamed},
		{"an interrupt leaves no upload", anInterruptLeavesNoUpload},
		{"mistakes give one line", bucketMistakesGiveOneLine},
		{"bench leaves nothing", benchLeavesNoObject},
		{"the server dies", theS3ServerDies}, // and so is last
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, site{server, t}) })
	}
}

func aTreeComesBackTheSame(t *testing.T, s site) {
	source := tree(t, files{
		"config.json": "{}", "empty": "", "hollow/": "", "a b/c+d%2F?#é.txt": "odd",
		"weights/one part": noise(part), "weights/two parts": noise(part + 1), "weights/large": noise(7*part + 5),
	})
	s.command("pull", serve(t, source), " S3://"+seaweed.Bucket+"/tree/v1/\n").succeeds("38 MB received")
	s.holdsCopyOf(source, "tree/v1")

	s.command("pull", s.command("serve", shelf+"tree/v1").ticket(), shelf+"tree/v10").succeeds("38 MB received")
	s.holdsCopyOf(source, "tree/v10")
	s.holdsCopyOf(source, "tree/v1")
}

func aListingHasSeveralPages(t *testing.T, s site) {
	contents := files{}
	for i := range 1100 {
		contents[fmt.Sprint(i%3, "/", i)] = fmt.Sprint(i)
	}
	source := tree(t, contents)
	s.command("pull", serve(t, source), shelf+"many").succeeds()
	s.holdsCopyOf(source, "many")
}

func againWritesOnlyWhatDiffers(t *testing.T, s site) {
	large := noise(3 * part)
	source := tree(t, files{"large": large, "small": "right"})
	ticket := serve(t, source)
	s.command("pull", ticket, shelf+"again").succeeds("13 MB received")
	s.command("pull", ticket, shelf+"again").succeeds(" 0 B received", "13 MB already there")
	s.put("again/small", "wrong")
	s.command("pull", ticket, shelf+"again").succeeds(" 5 B received")
	s.put("again/large", large[:part+7]+"xx"+large[part+9:])
	s.command("pull", ticket, shelf+"again").succeeds(" 4.2 MB received")
	s.holdsCopyOf(source, "again")
}

func lostModesAreNamed(t *testing.T, s site) {
	source := tree(t, files{"run.sh": "true"})
	testkit.Must(t, os.Chmod(source+"/run.sh", 0o755))
	p := s.command("pull", serve(t, source), shelf+"modes")
	p.succeeds()
	mentions(t, p.stdout.String(), `a bucket keeps no modes: "run.sh" (0755)`)
}

func anInterruptLeavesNoUpload(t *testing.T, s site) {
	source := tree(t, files{"large": noise(12 * part)})
	s.put("interrupted/large", "old")
	stalled, reader := s.uploadUntilPaused(source, "interrupted")
	testkit.Must(t, reader.Process.Signal(syscall.SIGINT))
	reader.fails("interrupted")
	if left := s.uploads(); left > 0 {
		t.Errorf("%d uploads are left", left)
	}
	s.holdsCopyOf(tree(t, files{"large": "old"}), "interrupted")
	close(stalled.resume)
	s.command("pull", stalled.ticket, shelf+"interrupted").succeeds()
	s.holdsCopyOf(source, "interrupted")
}

func bucketMistakesGiveOneLine(t *testing.T, s site) {
	ticket := serve(t, tree(t, files{"dir/file": "new"}))
	s.put("taken/dir", "mine")
	here := t.TempDir()
	for _, verb := range [][]string{{"serve"}, {"pull", ticket}} {
		at := func(place string) *process {
			p := s.command(append(verb, place)...)
			p.Dir = here
			return p
		}
		at("s3://absent/x").fails("s3://absent/x/", "the bucket does not exist")
		at(shelf + "taken/dir").fails("it is an object, not a prefix")
		at(shelf+"taken").with("AWS_SECRET_ACCESS_KEY=wrong").fails(shelf+"taken/", "the credentials are refused")
		at(shelf+"taken").with("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=").fails("no AWS credentials")
		at(shelf + "taken").with("AWS_ENDPOINT_URL=127.0.0.1:1").fails("AWS_ENDPOINT_URL")
		at("s3://").fails("want s3://bucket/prefix")
		at("s3:/shelf/x").fails("is not like s3://bucket/prefix")
		at("gs://shelf/x").fails("is not like s3://bucket/prefix")
	}
	holdsOnly(t, here)
	s.command("serve", shelf+"nothing").fails("there are no objects")
	s.command("pull", shelf+"taken", "here").fails("is not a ticket")
	s.command("pull", ticket, shelf+"a//b").fails("the prefix has an empty name")
	s.command("pull", ticket, shelf+"taken").fails(`"` + shelf + `taken/dir" is in the way`)
	s.holdsCopyOf(tree(t, files{"dir": "mine"}), "taken")
}

func theS3ServerDies(t *testing.T, s site) {
	source := tree(t, files{"large": noise(12 * part)})
	s.put("dying/small", "s")
	ticket := s.command("serve", shelf+"dying").ticket()
	stalled, writer := s.uploadUntilPaused(source, "dying")
	s.Kill()
	close(stalled.resume)
	reader := pull(t, ticket, t.TempDir()).start()
	writer.fails(shelf+"dying/large", "no connection to the S3 server")
	reader.fails(shelf+"dying/", "no connection to the S3 server")
}
