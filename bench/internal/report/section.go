package report

import "context"

// A Section is a part of a benchmark B that can be chosen by its name.
type Section[B any] struct {
	Name    string
	Measure func(B, context.Context) ([]Table, error)
}

func (s Section[B]) String() string { return s.Name }

// PrintSections measures each in turn, and finishes the printer.
func PrintSections[B any](ctx context.Context, printer Printer, bench B, sections []Section[B]) error {
	for _, s := range sections {
		tables, err := s.Measure(bench, ctx)
		if err == nil {
			err = printer.Add(tables...)
		}
		if err != nil {
			return err
		}
	}
	return printer.Finish()
}
