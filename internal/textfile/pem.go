package textfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
)

// A Block is one PEM block of a file.
type Block struct {
	Label string
	Bytes []byte

	number, line int
}

// String says where the block is, for errors.
func (b Block) String() string {
	return fmt.Sprintf("block %d (%s, line %d)", b.number, b.Label, b.line)
}

var (
	marker      = regexp.MustCompile(`-----(BEGIN|END) ([A-Za-z0-9 ]{1,40})-----`)
	markerTrace = regexp.MustCompile(`-(BEGIN|END)\b|\b(BEGIN|END) [A-Z ]*(KEY|CERTIFICATE)|(^|\n)-{1,5}(B|BE|BEG|BEGI)?$`)
	commentLine = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	// Escaped line ends are what a block copied out of JSON or a variable has.
	filler = regexp.MustCompile(`\s|\\[rn]`)
)

// PEM returns every block in data, which may be base64 as a whole, as in a
// Secret. Unlike encoding/pem it never passes over a damaged block: a caller
// could not tell that from a block that was taken out on purpose.
func PEM(data []byte) ([]Block, error) {
	text := commentLine.ReplaceAll(Unwrap(data), nil)

	var blocks []Block
	for line := 1; ; {
		begin := marker.FindSubmatchIndex(text)
		gap := text
		if begin != nil {
			gap = text[:begin[0]]
		}
		if at := traceOfBlock(gap, begin == nil); at >= 0 {
			return nil, damagedMarker(len(blocks)+1, line+lines(gap[:at]))
		}
		if begin == nil {
			return blocks, nil
		}
		line += lines(gap)
		if string(text[begin[2]:begin[3]]) != "BEGIN" {
			return nil, damagedMarker(len(blocks)+1, line)
		}

		block := Block{Label: string(text[begin[4]:begin[5]]), number: len(blocks) + 1, line: line}
		text = text[begin[1]:]
		body, length, err := blockBody(text)
		if err != nil {
			return nil, fmt.Errorf("%s %w", block, err)
		}
		block.Bytes = body
		blocks = append(blocks, block)
		line += lines(text[:length])
		text = text[length:]
	}
}

// traceOfBlock returns where text between blocks holds part of a BEGIN or END
// line, or -1. Bare dashes count only where the file ends in them.
func traceOfBlock(gap []byte, atEnd bool) int {
	if !atEnd {
		gap = append(bytes.Clone(gap), ' ')
	}
	if at := markerTrace.FindIndex(gap); at != nil {
		return at[1]
	}
	return -1
}

func damagedMarker(number, line int) error {
	return fmt.Errorf("block %d (line %d) is truncated, or its BEGIN line is damaged; copy the file again, whole", number, line)
}

// blockBody decodes text up to its END line, and says how much it consumed.
func blockBody(text []byte) (body []byte, length int, err error) {
	end := marker.FindSubmatchIndex(text)
	if end == nil || string(text[end[2]:end[3]]) != "END" {
		return nil, 0, errors.New("is truncated: it has no END line; copy the file again, whole")
	}
	if bytes.Contains(text[:end[0]], []byte("ENCRYPTED")) {
		return nil, 0, errors.New("is encrypted; decrypt it with `openssl pkey`, adding -pubout if the public half will do")
	}
	body, err = decodeBase64(text[:end[0]])
	if err != nil || len(body) == 0 {
		return nil, 0, errors.New("is truncated or damaged: its body is not base64; copy the file again, whole")
	}
	return body, end[1], nil
}

// Unwrap is Normalize, but also undoes the base64 around a whole file.
func Unwrap(data []byte) []byte {
	text := Normalize(data)
	if inner, err := decodeBase64(text); err == nil {
		return Normalize(inner)
	}
	return text
}

func decodeBase64(text []byte) ([]byte, error) {
	return base64.StdEncoding.AppendDecode(nil, filler.ReplaceAll(text, nil))
}

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }
