package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/schemas"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// dataFile returns the file at path, or standard input for "-".
func dataFile(path string) files.File {
	if path == "-" {
		return files.File{Name: "standard input", Open: func() (io.ReadCloser, error) { return io.NopCloser(os.Stdin), nil }}
	}
	return files.File{Name: path, Open: func() (io.ReadCloser, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && isTerminal(os.Stderr) {
			return &watchedFile{f, newBar(filepath.Base(path), info.Size(), progressbar.OptionShowBytes(true))}, nil
		}
		return f, nil
	}}
}

// rereadable returns the path of a file with the same content that can be read
// twice, and a function that removes it if it is a copy.
func rereadable(path string) (string, func(), error) {
	if info, err := os.Stat(path); path != "-" && (err != nil || info.Mode().IsRegular()) {
		return path, func() {}, nil
	}
	in, err := dataFile(path).Open()
	if err != nil {
		return "", nil, err
	}
	defer in.Close()
	spool, err := os.CreateTemp("", "etastream-")
	if err != nil {
		return "", nil, err
	}
	remove := func() { _ = os.Remove(spool.Name()) }
	_, err = io.Copy(spool, in)
	if err = errors.Join(err, spool.Close()); err != nil {
		remove()
	}
	return spool.Name(), remove, err
}

// newBar returns a progress bar that shows only in a terminal. A total of -1 is unknown.
func newBar(what string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(what), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(200*time.Millisecond))...)
}

// watchedFile moves a progress bar as it is read.
type watchedFile struct {
	*os.File
	bar *progressbar.ProgressBar
}

func (f *watchedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	_ = f.bar.Add(n) // a bar that cannot be drawn stops nothing
	return n, err
}

func (f *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	_ = f.bar.Add(n)
	return n, err
}

func (f *watchedFile) Close() error {
	_ = f.bar.Finish()
	return f.File.Close()
}

// writeFile replaces the file at path only once write has succeeded. The new file
// is made first, so that a wrong path fails before any long work.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	target := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		target = path // a device, pipe or link is written through, not replaced
	}
	f, err := os.Create(target)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	err = errors.Join(write(f), f.Close())
	if target == path {
		return err
	}
	if err != nil {
		return errors.Join(err, os.Remove(target))
	}
	return os.Rename(target, path)
}

func writeModel(w io.Writer, file schemas.File) error {
	data, err := file.Encode()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
