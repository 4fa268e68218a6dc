package main

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A module is the packages that others can import.
type module struct {
	root, path string
	public     []*packages.Package
}

func loadModule(root string) (*module, error) {
	all, err := load(root, packages.NeedModule|packages.NeedFiles, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range all {
		if p.Name != "main" && len(p.GoFiles) > 0 && !isInternal(p.PkgPath) {
			paths = append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no public package", root)
	}
	public, err := load(root, packages.NeedTypes|packages.NeedSyntax, paths...)
	return &module{root: root, path: all[0].Module.Path, public: public}, err
}

func load(root string, mode packages.LoadMode, patterns ...string) ([]*packages.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | mode}, patterns...)
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
	}
	return loaded, err
}

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

// folderOf is a package's key in a record, if it is the module's.
func (m *module) folderOf(importPath string) (folder string, ok bool) {
	rest, ok := strings.CutPrefix(importPath+"/", m.path+"/")
	return path.Clean(rest), ok
}
