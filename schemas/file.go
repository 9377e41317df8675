package schemas

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// File is a model file: a ZIP archive of an encoded basis and an encoded update.
type File struct {
	Basis, Update []byte
	History       []byte // if the basis reads one
}

const historyName = "history.bin"

type member struct {
	name string
	data *[]byte
}

func (f *File) members() []member {
	return []member{{"basis.arrows", &f.Basis}, {"update.arrows", &f.Update}, {historyName, &f.History}}
}

// Encode returns the file's bytes.
func (f File) Encode() ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, m := range f.members() {
		if m.name == historyName && f.History == nil {
			continue
		}
		w, err := archive.CreateHeader(&zip.FileHeader{Name: m.name, Method: zip.Store})
		if err != nil {
			return nil, err
		}
		if _, err := w.Write(*m.data); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// DecodeFile reads what Encode wrote, and verifies its checksums.
func DecodeFile(data []byte) (File, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return File{}, errors.New("not a model file, or cut short")
	}
	var f File
	for _, m := range f.members() {
		r, err := archive.Open(m.name)
		if m.name == historyName && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return File{}, fmt.Errorf("not a model file: %w", err)
		}
		// Members are not compressed, so none is larger than the archive.
		if *m.data, err = io.ReadAll(io.LimitReader(r, int64(len(data)))); err != nil {
			return File{}, fmt.Errorf("%s is damaged: %w", m.name, err)
		}
	}
	return f, nil
}
