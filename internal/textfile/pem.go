package textfile

import (
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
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
	beginLine = regexp.MustCompile(`^-----BEGIN ([A-Za-z0-9 ]{1,40})-----$`)
	// boundaryLine also matches BEGIN and END lines that are damaged, so that none is taken for text between blocks.
	boundaryLine = regexp.MustCompile(`-(BEGIN|END)\b|\b(BEGIN|END) [A-Z ]*(KEY|CERTIFICATE)`)
)

// PEM returns every block in data, which may be base64 as a whole, as in a Secret.
//
// Each BEGIN line must yield a block. [pem.Decode] alone skips a block that it cannot read,
// and a caller could not tell that from a key that was removed on purpose.
func PEM(data []byte) ([]Block, error) {
	lines := Lines(DecodeSecret(data))
	var blocks []Block
	for i := 0; i < len(lines); i++ {
		if strings.Contains(lines[i], "\x00") {
			return nil, errors.New("has NUL bytes, so it is binary, or UTF-16 without a byte order mark; save it as PEM in UTF-8")
		}
		//nolint:gocritic // The question is whether the line is the start of the marker.
		isCutInBegin := i == len(lines)-1 && lines[i] != "" && strings.HasPrefix("-----BEGIN", lines[i])
		if !isCutInBegin && !boundaryLine.MatchString(lines[i]) {
			continue
		}

		block := Block{number: len(blocks) + 1, line: i + 1}
		begin := beginLine.FindStringSubmatch(lines[i])
		if begin == nil {
			return nil, fmt.Errorf("block %d (line %d) %w", block.number, block.line, explainBeginLine(lines[i]))
		}
		block.Label = begin[1]
		body, lineCount, err := decodeBlock(lines[i:])
		if err != nil {
			return nil, fmt.Errorf("%s %w", block, err)
		}
		block.Bytes = body
		blocks = append(blocks, block)
		i += lineCount - 1
	}
	return blocks, nil
}

// explainBeginLine says what is wrong with a line that stands where a BEGIN line should.
func explainBeginLine(line string) error {
	if strings.Contains(line, "-----BEGIN") && strings.Contains(line, "-----END") {
		return errors.New(`is all on one line; restore its line breaks, which may have become spaces or \n`)
	}
	return errors.New("is truncated, or its BEGIN line is damaged or has other text on it; copy the whole file again")
}

// decodeBlock decodes the block that begins at lines[0], and returns how many lines it has.
func decodeBlock(lines []string) (body []byte, lineCount int, err error) {
	end := 1 + slices.IndexFunc(lines[1:], boundaryLine.MatchString)
	if end == 0 || !strings.HasPrefix(lines[end], "-----END") {
		return nil, 0, errors.New("is truncated: it has no END line; copy the whole file again")
	}
	if strings.Contains(lines[end], "-----BEGIN") {
		return nil, 0, errors.New("ends on the line where the next block begins; put a line break between them")
	}
	block, _ := pem.Decode([]byte(strings.Join(lines[:end+1], "\n")))
	if block == nil || len(block.Bytes) == 0 {
		return nil, 0, errors.New("is truncated or damaged: its body is not base64, or its END line differs; copy the whole file again")
	}
	if strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, 0, errors.New("is encrypted; decrypt it with `openssl pkey`, and add -pubout if you need only the public key")
	}
	return block.Bytes, end + 1, nil
}
