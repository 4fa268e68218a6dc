package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferry/ferry/internal/info"
	"github.com/ferry/ferry/internal/kvbench"
	"github.com/ferry/ferry/internal/opsbench"
	"github.com/ferry/ferry/internal/storagebench"
	"github.com/ferry/ferry/internal/testkit"
)

const recordPath = "../../api/tool.txt"

var record = flag.Bool("record", false, "add what is new to api/tool.txt")

// printedAsJSON has the type that each command prints with --json.
var printedAsJSON = map[string]reflect.Type{
	"ferry info":          reflect.TypeFor[info.Report](),
	"ferry bench kv":      reflect.TypeFor[[]kvbench.Result](),
	"ferry bench ops":     reflect.TypeFor[[]opsbench.Result](),
	"ferry bench storage": reflect.TypeFor[[]storagebench.Result](),
}

func TestTheToolIsAsRecorded(t *testing.T) {
	testkit.Must(t, checkRecord(recordPath, surface(t, newRootCommand()), *record))
}

func TestOnlyAdditionsToTheToolCanBeRecorded(t *testing.T) {
	for name, c := range map[string]struct {
		change     func(serve *cobra.Command)
		says       string
		recordable bool
	}{
		"an added flag":      {func(c *cobra.Command) { c.Flags().Bool("fast", false, "") }, "--record: ferry serve: flag --fast", true},
		"a removed command":  {func(c *cobra.Command) { c.Parent().RemoveCommand(c) }, "promises ferry serve: command", false},
		"other arguments":    {func(c *cobra.Command) { c.Use += " PORT" }, "promises ferry serve: command", false},
		"a removed flag":     {(*cobra.Command).ResetFlags, "promises ferry serve: flag --metrics", false},
		"another default":    {func(c *cobra.Command) { c.Flag("metrics").DefValue = ":9400" }, "promises ferry serve: flag --metrics", false},
		"a removed variable": {func(c *cobra.Command) { c.Flag("metrics").Usage = "" }, "promises ferry serve: variable FERRY_METRICS", false},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tool.txt")
			testkit.Must(t, writeRecord(path, surface(t, newRootCommand())))
			root := newRootCommand()
			serve, _, err := root.Find([]string{"serve"})
			testkit.Must(t, err)
			c.change(serve)
			changed := surface(t, root)
			if err := checkRecord(path, changed, false); err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			for _, record := range []bool{true, false} {
				if err := checkRecord(path, changed, record); (err == nil) != c.recordable {
					t.Errorf("with record %t: %v", record, err)
				}
			}
		})
	}
}

func TestAMemberOfAnOptionalObjectIsNotOptionalItself(t *testing.T) {
	type report struct {
		Peer *struct {
			Name   string `json:"name"`
			Reason string `json:"reason,omitempty"`
		} `json:"peer,omitempty"`
	}
	var got []string
	describeJSON(".", reflect.TypeFor[report](), "", func(fact string) { got = append(got, fact) })
	if want := []string{". object", ".peer object, or left out", ".peer.name string", ".peer.reason string, or left out"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func checkRecord(path string, present []string, record bool) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	recorded := slices.Collect(strings.Lines(string(text)))
	var faults string
	for _, line := range recorded {
		if !slices.Contains(present, line) {
			faults += "a break, since the record promises " + line
		}
	}
	if record && faults == "" {
		return writeRecord(path, present)
	}
	for _, line := range present {
		if !slices.Contains(recorded, line) {
			faults += "an addition, for scripts/api-check --record: " + line
		}
	}
	if faults != "" {
		return fmt.Errorf("the tool differs from api/tool.txt:\n%s", faults)
	}
	return nil
}

func writeRecord(path string, lines []string) error {
	return os.WriteFile(path, []byte(strings.Join(lines, "")), 0o666)
}

// surface has a line for each thing on which a script may rely.
func surface(t *testing.T, root *cobra.Command) (lines []string) {
	for _, cmd := range shownCommands(root) {
		add := func(fact string) { lines = append(lines, cmd.CommandPath()+": "+fact+"\n") }
		add("command " + cmd.Use)
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			add(describeFlag(f, cmd.PersistentFlags().Lookup(f.Name) != nil))
			if f.Shorthand != "" {
				add(fmt.Sprintf("flag -%s for --%s", f.Shorthand, f.Name))
			}
		})
		for _, name := range variablesOf(cmd) {
			add("variable " + name)
		}
		if printed := printedAsJSON[cmd.CommandPath()]; printed != nil {
			describeJSON("json .", printed, "", add)
		} else if cmd.Flags().Lookup("json") != nil {
			t.Errorf("printedAsJSON lacks %s", cmd.CommandPath())
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func describeFlag(f *pflag.Flag, inherited bool) string {
	text := "flag --" + f.Name + " " + f.Value.Type()
	if !slices.Contains([]string{"", "false", "[]"}, f.DefValue) { // one that depends on the machine is empty here
		text += ", default " + f.DefValue
	}
	if f.NoOptDefVal != "" && f.Value.Type() != "bool" {
		text += ", alone " + f.NoOptDefVal
	}
	if inherited {
		text += ", inherited"
	}
	return text
}

// describeJSON adds each value by its path, as jq writes it. How one can be missing is on its own line alone,
// where it doesn't hide the same change to what it holds.
func describeJSON(path string, of reflect.Type, missing string, add func(string)) {
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		describeJSON(path, of.Elem(), cmp.Or(missing, ", or null"), add)
	case of.Implements(reflect.TypeFor[json.Marshaler]()):
		add(path + " " + strings.ToLower(of.Name()) + missing)
	case kind == reflect.Slice:
		add(path + " array" + missing)
		describeJSON(path+"[]", of.Elem(), "", add)
	case kind == reflect.Struct:
		add(path + " object" + missing)
		describeMembers(path, of, "", add)
	default:
		add(path + " " + strings.TrimRight(strings.TrimPrefix(kind.String(), "u"), "0123456789") + missing)
	}
}

func describeMembers(path string, of reflect.Type, missing string, add func(string)) {
	const leftOut = ", or left out"
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		member := strings.TrimSuffix(path, ".") + "." + cmp.Or(name, field.Name)
		switch embedded := field.Anonymous && name == ""; {
		case embedded && field.Type.Kind() == reflect.Pointer: // it has no line of its own
			describeMembers(path, field.Type.Elem(), leftOut, add)
		case embedded:
			describeMembers(path, field.Type, missing, add)
		case !field.IsExported() || name == "-":
		case strings.Contains(options, "omit"):
			describeJSON(member, field.Type, leftOut, add)
		default:
			describeJSON(member, field.Type, missing, add)
		}
	}
}
