// Package textfile reads small text files the way people save them: with CRLF,
// a byte order mark, in UTF-16, or with PEM blocks indented or on one line.
//
// Its errors never quote the file, which may hold a private key.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most that Read takes from one file.
const MaxSize = 1 << 20

// Read returns the bytes of a file of at most MaxSize. Its errors leave naming
// the file to the caller, who knows which setting it came from.
func Read(path string) ([]byte, error) {
	if file, err := os.Stat(path); err == nil && file.Mode().Type() == fs.ModeNamedPipe {
		return readPipe(path, writerWait, contentWait)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, explain(err)
	}
	defer f.Close()
	return readAll(f)
}

func readAll(f *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return nil, explain(err)
	}
	if len(data) > MaxSize {
		return nil, errors.New("larger than the limit of 1 MiB; check that this is the right file")
	}
	return data, nil
}

func explain(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as a user who may read it", err)
	}
	return fmt.Errorf("%w; check the path", err)
}

// Normalize returns data as UTF-8 with LF line ends, plain spaces and no byte
// order mark.
func Normalize(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	for _, swap := range [][2]string{
		{"\ufeff", ""}, // one per part, in files that were joined
		{"\u200b", ""},
		{"\u00a0", " "},
		{"\r\n", "\n"},
		{"\r", "\n"},
	} {
		data = bytes.ReplaceAll(data, []byte(swap[0]), []byte(swap[1]))
	}
	return data
}
