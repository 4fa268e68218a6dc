package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// compare sorts the differences between two records.
func (m *module) compare(recorded, present record) (breaks, additions []string, err error) {
	var sides [2]*apidiff.Module
	for i, r := range []record{recorded, present} {
		if sides[i], err = m.typeCheck(r); err != nil {
			return nil, nil, err
		}
	}
	for _, change := range apidiff.ModuleChanges(sides[0], sides[1]).Changes {
		if change.Compatible {
			additions = append(additions, change.Message)
		} else {
			breaks = append(breaks, change.Message)
		}
	}
	return breaks, additions, nil
}

// An importer finds the module's own packages in a record, and the others as the go command does.
type importer struct {
	*module
	positions *token.FileSet
	files     map[string]*ast.File
	done      map[string]*types.Package
}

func (m *module) typeCheck(r record) (*apidiff.Module, error) {
	in := importer{module: m, positions: token.NewFileSet(), files: map[string]*ast.File{}, done: map[string]*types.Package{}}
	foreign := []string{"errors"} // no pattern at all would mean "."
	for folder, text := range r {
		file, err := parser.ParseFile(in.positions, path.Join("api/go", folder, recordName), text, 0)
		if err != nil {
			return nil, err
		}
		in.files[path.Join(m.path, folder)] = file
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if _, own := m.folderOf(imported); !own {
				foreign = append(foreign, imported)
			}
		}
	}
	loaded, err := load(m.root, packages.NeedTypes, foreign...)
	if err != nil {
		return nil, err
	}
	for _, p := range loaded {
		in.done[p.PkgPath] = p.Types
	}
	checked := &apidiff.Module{Path: m.path}
	for importPath := range in.files {
		p, err := in.Import(importPath)
		if err != nil {
			return nil, err
		}
		checked.Packages = append(checked.Packages, p)
	}
	return checked, nil
}

func (in importer) Import(importPath string) (p *types.Package, err error) {
	if p = in.done[importPath]; p != nil {
		return p, nil
	}
	if in.files[importPath] == nil {
		return nil, fmt.Errorf("the record lacks %s", importPath)
	}
	// The option allows functions without bodies, and imports that an edit has left unused.
	config := types.Config{Importer: in, IgnoreFuncBodies: true}
	p, err = config.Check(importPath, in.positions, []*ast.File{in.files[importPath]}, nil)
	in.done[importPath] = p
	return p, err
}
