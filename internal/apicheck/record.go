package main

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// recordName keeps the go command from taking a record for a package.
const recordName = "api.txt"

// A record has each package's declarations, by its folder within the module.
type record map[string]string

func readRecord(folder string) (record, error) {
	r, files := record{}, os.DirFS(folder)
	return r, fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if path.Base(name) == recordName {
			var text []byte
			text, err = fs.ReadFile(files, name)
			r[path.Dir(name)] = string(text)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (r record) write(folder string) error {
	for within, text := range r {
		if err := os.MkdirAll(filepath.Join(folder, within), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, within, recordName), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
