package manifest

import (
	"bytes"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// unquoted rewords the parsers' errors that quote the document, and finds their line, which they lack. For any other, cause is "".
// It does so for every kind, since a document that cannot be read may be a Secret.
func unquoted(root *yamlv3.Node, data []byte, err error) (line int, cause string) {
	switch message := strings.TrimPrefix(err.Error(), "yaml: "); {
	case strings.HasPrefix(message, "unknown anchor '"):
		return aliasLine(data, message), "an alias names no anchor: put a value that begins with * in quotes"
	case strings.HasPrefix(message, "anchor '"):
		return aliasLine(data, message), "an alias is inside its own anchor"
	case strings.HasPrefix(message, "cannot decode "):
		return firstLine(root, func(node *yamlv3.Node, _ bool) bool {
			return node.Kind == yamlv3.ScalarNode && node.Decode(new(any)) != nil
		}), "a value does not fit its tag: put a value that begins with ! in quotes"
	case strings.HasPrefix(message, "invalid map key"), strings.HasPrefix(message, "unsupported map key"):
		return firstLine(root, func(node *yamlv3.Node, isKey bool) bool {
			return isKey && (len(node.Content) > 0 || node.ShortTag() == "!!null")
		}), "a key is not a string: put a value that begins with {{ in quotes, or render the template first"
	default:
		return 0, ""
	}
}

// aliasLine goes by the text, as an unknown anchor leaves no tree.
func aliasLine(data []byte, message string) int {
	name := strings.Split(message, "'")[1]
	before, _, found := bytes.Cut(data, []byte("*"+name))
	if !found {
		return 0
	}
	return 1 + bytes.Count(before, []byte("\n"))
}

// firstLine returns 0 if no node below parent matches.
func firstLine(parent *yamlv3.Node, matches func(node *yamlv3.Node, isKey bool) bool) int {
	if parent == nil {
		return 0
	}
	for i, node := range parent.Content {
		if matches(node, parent.Kind == yamlv3.MappingNode && i%2 == 0) {
			return node.Line
		}
		if line := firstLine(node, matches); line > 0 {
			return line
		}
	}
	return 0
}
