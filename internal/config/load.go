package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// FileName is what the file is called unless the user says otherwise.
	FileName = "jaguchi.yaml"
	// maxFileBytes bounds the config and each sql_file.
	maxFileBytes = 4 << 20
)

// Load reads and checks the file at path. Mistakes in it come back together,
// as Problems.
func Load(path string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("read config: %w", err)
	}
	return parse(data, path, filepath.Dir(path))
}

// Parse is Load for a file's contents. Relative paths start at dir.
func Parse(data []byte, dir string) (*Config, error) { return parse(data, FileName, dir) }

func parse(data []byte, file, dir string) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the folder of %s: %w", file, err)
	}
	root, err := parseYAML(data)
	if err != nil {
		return nil, Problems{syntaxProblem(file, err)}
	}
	cfg := newConfig(dir)
	top := newReport(file).top(root.Line)
	(&decoder{}).decode(top, root, reflect.ValueOf(cfg).Elem())
	checkConfig(top, cfg)
	if problems := top.report.sorted(); len(problems) > 0 {
		return nil, problems
	}
	return cfg, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

// decodeText follows a BOM, and otherwise insists on UTF-8.
func decodeText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	lines := strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d: the text is not UTF-8; save the file as that", i+1)
		}
	}
	return strings.Join(lines, "\n"), nil
}

// parseYAML returns the root of the file's only document.
func parseYAML(data []byte) (*yaml.Node, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	documents := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file has no settings; `jaguchi init` writes a working one")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; remove the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// The YAML library gives a syntax error's line only in its text.
var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func syntaxProblem(file string, err error) Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return Problem{File: file, Line: max(line, 1), Message: parts[2]}
}
