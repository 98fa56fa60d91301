// Package manifest reads Kubernetes objects from files as kubectl does, and remembers their lines.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Document is one object of a file, or something that stands where one should.
type Document struct {
	// File is the path as it was given, and Line where the document begins, or where Err is.
	File string
	Line int
	// Err is set if the document cannot be read. The fields below are then empty.
	Err error

	APIVersion, Kind, Namespace, Name string
	// JSON is the object as kubectl would send it.
	JSON []byte

	// node is nil for what the API server returned. Its lines count from the line after offset.
	node   *yamlv3.Node
	offset int
}

// Place is the file and line, as compilers write them.
func (d Document) Place() string {
	if d.Line == 0 {
		return d.File
	}
	return fmt.Sprintf("%s:%d", d.File, d.Line)
}

// Parse splits a file into documents, leaves out the empty ones, and unpacks lists.
func Parse(file string, data []byte) []Document {
	var documents []Document
	for _, part := range split(data) {
		documents = append(documents, parse(file, part)...)
	}
	return documents
}

// part is a piece of a file, and the number of lines before it.
type part struct {
	data   []byte
	offset int
}

var separator = regexp.MustCompile(`^---[ \t]*(#.*)?\r?\n?$`)

func split(data []byte) []part {
	if parts := splitJSON(data); parts != nil {
		return parts
	}
	parts := []part{{}}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if separator.Match(line) {
			parts = append(parts, part{offset: number})
		} else {
			last := &parts[len(parts)-1]
			last.data = append(last.data, line...)
		}
	}
	return parts
}

// splitJSON returns nil unless the file is a run of JSON objects, as jq writes.
func splitJSON(data []byte) []part {
	var parts []part
	decoder := json.NewDecoder(bytes.NewReader(data))
	lines, counted := 0, 0
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil || value[0] != '{' {
			return nil
		}
		start := int(decoder.InputOffset()) - len(value)
		lines, counted = lines+bytes.Count(data[counted:start], []byte("\n")), start
		parts = append(parts, part{data: value, offset: lines})
	}
}

var errorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func parse(file string, p part) []Document {
	d := Document{File: file, Line: p.offset + 1, offset: p.offset}
	fail := func(err error) []Document {
		if line, cause := unquoted(d.node, p.data, err); cause != "" {
			d.Line, err = p.offset+max(line, 1), errors.New("not valid YAML: "+cause)
		} else if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
			reported, _ := strconv.Atoi(match[1])
			line, cause := diagnose(p.data, max(reported, 1), strings.TrimPrefix(err.Error(), match[0]))
			d.Line, err = p.offset+line, errors.New("not valid YAML: "+cause)
		}
		d.Err = err
		return []Document{d}
	}

	// The tree is only for lines and repeated keys. Values come from kubectl's parser, for which Off is a boolean.
	var root, more yamlv3.Node
	decoder := yamlv3.NewDecoder(bytes.NewReader(p.data))
	err := decoder.Decode(&root)
	if err == nil {
		d.node = root.Content[0]
		if err = decoder.Decode(&more); err == nil {
			d.Line = p.offset + more.Line
			return fail(errors.New("kubectl does not read this document: begin it with --- on a line of its own"))
		}
	}
	switch {
	case json.Valid(p.data):
		d.JSON = bytes.TrimSpace(p.data)
	case !errors.Is(err, io.EOF):
		return fail(err)
	default:
		if d.JSON, err = yaml.YAMLToJSON(p.data); err != nil {
			return fail(err)
		}
	}
	return d.unpack()
}

// FromJSON is an object that came from elsewhere than a file.
func FromJSON(source string, data []byte) []Document {
	return Document{File: source, JSON: data}.unpack()
}

func (d Document) unpack() []Document {
	if string(d.JSON) == "null" {
		return nil
	}
	if d.node != nil {
		d.Line = d.offset + d.node.Line
	}
	var head struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
		Items []json.RawMessage `json:"items"`
	}
	// Whatever has another type here is not an object, or is left to the schema to refuse.
	_ = kjson.Unmarshal(d.JSON, &head)
	if d.JSON[0] == '[' {
		_ = json.Unmarshal(d.JSON, &head.Items)
		for _, item := range head.Items {
			if inner := FromJSON(d.File, item); len(inner) == 1 && inner[0].APIVersion != "" && inner[0].Kind != "" {
				d.Err = errors.New("kubectl does not read a bare list of objects: separate them with ---, or put them in the items of a List")
			}
		}
		return []Document{d}
	}
	if !strings.HasSuffix(head.Kind, "List") || head.Items == nil {
		d.APIVersion, d.Kind, d.Namespace, d.Name = head.APIVersion, head.Kind, head.Metadata.Namespace, head.Metadata.Name
		return []Document{d}
	}
	var documents []Document
	_, items := child(d.node, "items")
	for i, data := range head.Items {
		item := Document{File: d.File, Line: d.Line, JSON: data, offset: d.offset}
		_, item.node = child(items, strconv.Itoa(i))
		for _, inner := range item.unpack() {
			// As in kubectl, an item that names no type takes that of its list.
			if inner.APIVersion == "" && inner.Kind == "" && head.Kind != "List" {
				inner.APIVersion, inner.Kind = head.APIVersion, strings.TrimSuffix(head.Kind, "List")
			}
			documents = append(documents, inner)
		}
	}
	return documents
}
