package cuda_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/cudadouble"
)

// The example runs in a second process, since the dynamic linker reads its path only at the start.
func TestTheExampleOnTheDouble(t *testing.T) {
	const isChild = "FERRY_TEST_CHILD"
	if os.Getenv(isChild) != "" {
		testkit.WantPrinted(t, Example, "there and back\n")
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), isChild+"=1", "LD_LIBRARY_PATH="+cudadouble.Build(t))
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
}
