package main

import (
	"errors"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// declare makes the record of the packages as they are now.
func (m *module) declare() (record, error) {
	r := record{}
	for _, p := range m.public {
		d := declarations{of: p.Types, imports: map[string]bool{}}
		text, err := d.source()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.PkgPath, err)
		}
		folder, _ := m.folderOf(p.PkgPath)
		r[folder] = text
	}
	return r, nil
}

// declarations are one package's exported names, with only as much of the rest as its users can notice.
type declarations struct {
	of      *types.Package
	imports map[string]bool
	body    strings.Builder
	err     error
}

func (d *declarations) source() (string, error) {
	for _, name := range d.of.Scope().Names() {
		if object := d.of.Scope().Lookup(name); object.Exported() {
			d.object(object)
		}
	}
	head := "// Written by scripts/api-check --record.\n\npackage " + d.of.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		head += fmt.Sprintf("import %q\n", path)
	}
	text, err := format.Source([]byte(head + d.body.String()))
	return string(text), errors.Join(d.err, err)
}

func (d *declarations) qualify(p *types.Package) string {
	if p == d.of {
		return ""
	}
	if isInternal(p.Path()) {
		d.err = fmt.Errorf("a type of %s leaks into the API", p.Path())
	}
	d.imports[p.Path()] = true
	return p.Name()
}

func (d *declarations) line(format string, args ...any) { fmt.Fprintf(&d.body, format+"\n", args...) }

func (d *declarations) spell(t types.Type) string { return types.TypeString(t, d.qualify) }

func (d *declarations) method(f types.Object) string {
	return f.Name() + strings.TrimPrefix(d.spell(f.Type()), "func")
}

func (d *declarations) object(object types.Object) {
	if constant, ok := object.(*types.Const); ok {
		typed := d.spell(constant.Type())
		if strings.HasPrefix(typed, "untyped ") {
			typed = ""
		}
		d.line("const %s %s = %s", object.Name(), typed, constant.Val().ExactString())
	} else if name, ok := object.(*types.TypeName); ok && !name.IsAlias() {
		d.named(name.Type().(*types.Named))
	} else {
		d.line("%s", types.ObjectString(object, d.qualify))
	}
}

func (d *declarations) named(t *types.Named) {
	name := t.Obj().Name()
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		d.line("\ntype %s interface {", d.spell(t))
		d.interfaceBody(underlying)
		d.line("}\n")
		return
	case *types.Struct:
		d.line("\ntype %s struct {", d.spell(t))
		d.structBody(underlying)
		d.line("}")
	default:
		d.line("\ntype %s %s", d.spell(t), d.spell(underlying))
	}
	// Promoted methods are written as the type's own.
	for _, m := range typeutil.IntuitiveMethodSet(t, nil) {
		receiver := name
		if _, byPointer := m.Recv().(*types.Pointer); byPointer {
			receiver = "*" + name
		}
		if m.Obj().Exported() {
			d.line("func (%s) %s", receiver, d.method(m.Obj()))
		}
	}
	d.line("")
}

func (d *declarations) interfaceBody(t *types.Interface) {
	sealed := false
	for m := range t.Methods() {
		if sealed = sealed || !m.Exported(); m.Exported() {
			d.line("%s", d.method(m))
		}
	}
	if sealed {
		d.line("sealed()")
	}
}

func (d *declarations) structBody(t *types.Struct) {
	for field := range t.Fields() {
		if field.Exported() && field.Embedded() {
			d.line("%s", d.spell(field.Type()))
		} else if field.Exported() {
			d.line("%s %s", field.Name(), d.spell(field.Type()))
		}
	}
	if !types.Comparable(t) {
		d.line("_ func() // not comparable")
	}
}
