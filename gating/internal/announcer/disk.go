package announcer

import (
	"encoding/base64"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Bootstrap is what a Machine's bootstrap configuration puts on the node.
type Bootstrap struct {
	Files    []File
	Commands []string
	// EndpointPort is the port at the virtual IP, and APIServerPort the one of the node's own API server. Both default to 6443.
	EndpointPort, APIServerPort int

	K0s   K0sBalancing
	Talos Talos
}

// File is one file of a Bootstrap.
type File struct{ Path, Content string }

const (
	// maxWork is how many bytes of one node's commands and files are followed.
	maxWork = 4 << 20
	// maxConfiguration is how many of them are parsed, which takes some fifty times as much memory.
	maxConfiguration = 512 << 10
	// maxNesting is how many scripts may call each other.
	maxNesting = 4
)

var (
	// prefix is a word that may stand before a command's name.
	prefix = regexp.MustCompile(`^(sudo|exec|nohup|env|then|else|do|\{|-\w+|\w+=.*)$`)
	// printed expands what echo and printf do.
	printed = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`)
)

// disk is a node's files once its commands have run. It lacks those whose content cannot be told.
type disk struct {
	files map[string]string
	// ran are the commands, with those of the scripts that they run.
	ran []string
	// left is what remains of maxWork.
	left int
	// parsed counts towards maxConfiguration.
	parsed int
}

func (b Bootstrap) disk() *disk {
	d := &disk{files: map[string]string{}, left: maxWork}
	for _, file := range b.Files {
		d.files[path.Clean(file.Path)] = file.Content
	}
	// cloud-init makes one script of them, so a here-document may span several.
	d.run(strings.Join(b.Commands, "\n"), 0)
	return d
}

func (d *disk) paths() []string { return slices.Sorted(maps.Keys(d.files)) }

func (d *disk) spend(text string) bool {
	d.left -= len(text)
	return d.left >= 0
}

// configuration returns a text that is to be parsed, or nothing once there has been too much.
func (d *disk) configuration(text string) string {
	if d.parsed += len(text); d.tooLarge() {
		return ""
	}
	return text
}

func (d *disk) tooLarge() bool { return d.parsed > maxConfiguration }

func (d *disk) run(script string, depth int) {
	if depth > maxNesting || !d.spend(script) {
		return
	}
	pipe := ""
	for c := range commands(script) {
		d.ran = append(d.ran, strings.Join(c.words, " "))
		input := pipe
		if c.text != "" || c.input != "" {
			input = c.text + d.files[path.Clean(c.input)]
		}
		if !d.spend(input) {
			return
		}
		output := d.execute(c.words, input, depth)
		pipe = ""
		if c.output != "" {
			d.write(c.output, output, c.appends)
		} else if c.piped {
			pipe = output
		}
	}
}

// execute returns what a command prints, or nothing if that cannot be told.
func (d *disk) execute(words []string, input string, depth int) string {
	start := slices.IndexFunc(words, func(word string) bool { return !prefix.MatchString(word) })
	if start < 0 {
		return ""
	}
	program, args := words[start], words[start+1:]
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	switch name := path.Base(program); name {
	case "echo":
		return printed.Replace(strings.Join(operands, " ")) + "\n"
	case "printf":
		return printf(operands)
	// What a filter fills in is treated as any other placeholder is.
	case "cat", "sed", "envsubst":
		return input + d.read(operands)
	case "base64":
		decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(input + d.read(operands))) // plain text gives nothing of use
		return string(decoded)
	case "tee":
		for _, file := range operands {
			d.write(file, input, slices.Contains(args, "-a") || slices.Contains(args, "--append"))
		}
		return input
	case "cp", "mv", "install", "ln":
		if n := len(operands); n >= 2 {
			d.copy(operands[n-2], operands[n-1], input, name == "mv")
		}
	case "sh", "bash", "source", ".":
		switch {
		case len(operands) == 0:
			d.run(input, depth+1)
		case slices.ContainsFunc(args, takesScript.MatchString):
			d.run(operands[0], depth+1)
		default:
			d.run(d.read(operands[:1]), depth+1)
		}
	default:
		d.run(d.files[path.Clean(program)], depth+1)
	}
	return ""
}

// takesScript is a shell's -c, alone or among other options.
var takesScript = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)

// printf understands a format that is plain text, or that prints one argument at a time.
func printf(operands []string) string {
	if len(operands) == 0 {
		return ""
	}
	format := printed.Replace(operands[0])
	if format == "%s\n" || format == "%s" {
		return strings.Join(operands[1:], format[2:]) + format[2:]
	}
	return strings.ReplaceAll(format, "%s", "${filled}")
}

func (d *disk) read(files []string) string {
	var all strings.Builder
	for _, file := range files {
		if content := d.files[path.Clean(file)]; d.spend(content) {
			all.WriteString(content)
		}
	}
	return all.String()
}

func (d *disk) write(file, content string, appends bool) {
	file = path.Clean(file)
	if appends {
		content = d.read([]string{file}) + content
	}
	if content == "" || !d.spend(content) {
		delete(d.files, file)
		return
	}
	d.files[file] = content
}

func (d *disk) copy(from, to, input string, moves bool) {
	if strings.HasSuffix(to, "/") || slices.Contains([]string{"/etc/keepalived", "/etc/haproxy", "/usr/local/bin"}, to) {
		to = path.Join(to, path.Base(from))
	}
	content := d.read([]string{from})
	if from == "/dev/stdin" {
		content = input
	}
	if moves {
		delete(d.files, path.Clean(from))
	}
	d.write(to, content, false)
}

// starts reports whether a command runs the file, or names a systemd unit that does.
func (d *disk) starts(file string) bool {
	names := []string{file}
	for unit, content := range d.files {
		if path.Ext(unit) == ".service" && strings.Contains(content, file) {
			names = append(names, strings.TrimSuffix(path.Base(unit), ".service"))
		}
		if strings.HasPrefix(unit, "/etc/cron") && strings.Contains(unit+"\n"+content, file) {
			return true
		}
	}
	return slices.ContainsFunc(d.ran, func(line string) bool {
		return !onlyHandles.MatchString(line) && slices.ContainsFunc(strings.Fields(line), func(word string) bool {
			return slices.Contains(names, strings.TrimSuffix(strings.TrimSuffix(word, ".service"), ".timer"))
		})
	})
}

// onlyHandles is a command that names a file or a unit without running it.
var onlyHandles = regexp.MustCompile(`^(sudo )?(ch(mod|own|con)|cp|mv|install|tee|cat|sed|systemctl (stop|disable|mask))\b`)
