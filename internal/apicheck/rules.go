package main

import (
	"errors"
	"go/ast"
	"go/types"
	"slices"
)

// checkRules holds exported structs to what no linter checks.
func (m *module) checkRules() error {
	var faults []string
	for _, p := range m.public {
		for _, file := range p.Syntax {
			ast.Inspect(file, func(node ast.Node) bool {
				if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.IsExported() {
					for _, fault := range faultsOf(spec) {
						faults = append(faults, p.Name+"."+spec.Name.Name+fault)
					}
				}
				_, inFunction := node.(*ast.FuncDecl)
				return !inFunction
			})
		}
	}
	if len(faults) > 0 {
		return errors.New(list("These structs are not fit to export:", faults))
	}
	return nil
}

func faultsOf(spec *ast.TypeSpec) (faults []string) {
	s, ok := spec.Type.(*ast.StructType)
	if !ok {
		return nil
	}
	keyed := false
	for _, field := range s.Fields.List {
		keyed = keyed || len(field.Names) == 1 && field.Names[0].Name == "_" && types.ExprString(field.Type) == "struct{}"
		if i := slices.IndexFunc(field.Names, (*ast.Ident).IsExported); i >= 0 && field.Doc == nil {
			faults = append(faults, "."+field.Names[i].Name+" has no doc comment")
		}
	}
	if !keyed {
		faults = append(faults, " lacks the field _ struct{}, which keeps its literals keyed")
	}
	return faults
}
