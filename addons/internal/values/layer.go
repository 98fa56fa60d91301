package values

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/yamlsize"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
	"github.com/lockkeeper-capi/lockkeeper/internal/yamlhint"
)

func (l Layer) parse() (map[string]any, error) {
	if len(l.Data) > maxBytes {
		return nil, errTooLarge
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), l.Data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("not text in UTF-8, or in UTF-16 with a byte order mark")
	}
	if l.TargetPath != "" {
		return nest(l.TargetPath, string(data))
	}
	value, err := decode(data)
	if syntax, ok := errors.AsType[syntaxError](err); ok && l.Secret {
		return nil, syntax.withoutContent()
	}
	if err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case nil:
		return map[string]any{}, nil
	case map[string]any:
		return value, nil
	case []any:
		return nil, errors.New("holds a list, but values must be a map")
	default:
		return nil, errors.New("holds a single value, but values must be a map (or set targetPath)")
	}
}

// syntaxError is a parser's error, which may quote the document.
type syntaxError struct {
	err  error
	hint string
}

func invalidYAML(err error, data []byte) syntaxError {
	if line, hint := yamlhint.Find(data); hint != "" {
		return syntaxError{err, fmt.Sprintf(" (line %d %s)", line, hint)}
	}
	return syntaxError{err: err}
}

func (e syntaxError) Error() string {
	return "not valid YAML: " + text.Line(strings.TrimPrefix(e.err.Error(), "yaml: "), 300) + e.hint
}

var errorLine = regexp.MustCompile(`^yaml: (line \d+):`)

func (e syntaxError) withoutContent() error {
	if match := errorLine.FindStringSubmatch(e.err.Error()); match != nil {
		return fmt.Errorf("not valid YAML at %s%s", match[1], e.hint)
	}
	return errors.New("not valid YAML" + e.hint)
}

// decode reads JSON, or YAML in Helm's dialect (1.1, where yes and on are booleans).
func decode(data []byte) (any, error) {
	if !json.Valid(data) {
		var err error
		if data, err = yamlToJSON(data); err != nil {
			return nil, err
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, syntaxError{err: err}
	}
	return convertNumbers(value, 0)
}

func yamlToJSON(data []byte) ([]byte, error) {
	// Helm would silently drop every document but the first.
	documents := yamlnode.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yamlnode.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, invalidYAML(err, data)
		}
		if line := misindented(&document); line > 0 {
			return nil, fmt.Errorf("line %d is indented with no-break spaces, which YAML would read as part of the key", line)
		}
		if !first && len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			return nil, errors.New("holds more than one YAML document")
		}
	}
	if yamlsize.Check(data, maxBytes) != nil {
		return nil, fmt.Errorf("with its YAML aliases expanded, %w", errTooLarge)
	}
	converted, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, syntaxError{err: err}
	}
	return converted, nil
}

// misindented returns the line of the first unquoted key that starts with a no-break space, or 0.
func misindented(node *yamlnode.Node) int {
	for i, child := range node.Content {
		if node.Kind == yamlnode.MappingNode && i%2 == 0 && child.Style == 0 && strings.HasPrefix(child.Value, "\u00a0") {
			return child.Line
		}
		if line := misindented(child); line > 0 {
			return line
		}
	}
	return 0
}

func convertNumbers(value any, depth int) (_ any, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	switch value := value.(type) {
	case json.Number:
		return number(value)
	case map[string]any:
		for key, item := range value {
			if value[key], err = convertNumbers(item, depth+1); err != nil {
				return nil, err
			}
		}
	case []any:
		for i, item := range value {
			if value[i], err = convertNumbers(item, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// number returns a float64, which is what charts get from a values file. From a million up, a template
// would print that as 1e+06 and later round it, so there an integer stays one, as with helm --set.
func number(n json.Number) (any, error) {
	const printsExactly = 1_000_000
	if i, err := n.Int64(); err == nil {
		if -printsExactly < i && i < printsExactly {
			return float64(i), nil
		}
		return i, nil
	}
	if u, err := strconv.ParseUint(n.String(), 10, 64); err == nil {
		return u, nil
	}
	f, err := n.Float64()
	if err != nil {
		return nil, errors.New("holds a number that is out of range")
	}
	return f, nil
}

func nest(path, value string) (map[string]any, error) {
	keys, err := splitPath(path)
	if err != nil {
		return nil, fmt.Errorf("targetPath %q: %w", path, err)
	}
	tree := map[string]any{keys[len(keys)-1]: value}
	for _, key := range slices.Backward(keys[:len(keys)-1]) {
		tree = map[string]any{key: tree}
	}
	return tree, nil
}

// CheckPath says why a Layer with this TargetPath would be refused.
func CheckPath(path string) error {
	_, err := splitPath(path)
	return err
}

func splitPath(path string) ([]string, error) {
	keys, escaped := []string{""}, false
	for _, r := range path {
		switch {
		case escaped || !strings.ContainsRune(`\.[`, r):
			keys[len(keys)-1] += string(r)
			escaped = false
		case r == '\\':
			escaped = true
		case r == '.':
			keys = append(keys, "")
		default:
			return nil, errors.New("cannot point into a list")
		}
	}
	switch {
	case escaped:
		return nil, errors.New("ends in a backslash")
	case slices.Contains(keys, ""):
		return nil, errors.New("has an empty key")
	case len(keys) > maxDepth:
		return nil, errTooDeep
	}
	return keys, nil
}
