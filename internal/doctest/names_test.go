package doctest

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

var member = regexp.MustCompile("`(?:ferry\\.)?([A-Z]\\w*\\.[A-Z]\\w*)`")

func TestCitedMethodsAndFieldsExist(t *testing.T) {
	types := map[string]reflect.Type{}
	for _, one := range []reflect.Type{
		reflect.TypeFor[ferry.ActiveMessage](), reflect.TypeFor[ferry.Agent](), reflect.TypeFor[ferry.Config](), reflect.TypeFor[ferry.Key](),
		reflect.TypeFor[ferry.List](), reflect.TypeFor[ferry.Message](), reflect.TypeFor[ferry.Peer](), reflect.TypeFor[ferry.Pending](),
		reflect.TypeFor[ferry.Region](), reflect.TypeFor[ferry.RegionOptions](), reflect.TypeFor[ferry.Request](), reflect.TypeFor[ferry.Stats](),
		reflect.TypeFor[ferry.Stream](), reflect.TypeFor[ferry.Transfer](),
	} {
		types[one.Name()] = one
	}
	for _, page := range files(t, ".md") {
		for _, cited := range captures(member, prose(t, page)) {
			owner, name, _ := strings.Cut(cited, ".")
			if of, ours := types[owner]; ours {
				_, method := reflect.PointerTo(of).MethodByName(name)
				if _, field := of.FieldByName(name); !method && !field {
					t.Errorf("%s cites %s, which doesn't exist", page, cited)
				}
			}
		}
	}
}
