package announcer

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

type checkQuality int

// From worst to best.
const (
	checkMissing checkQuality = iota
	checkShallow
	checkIgnoresStatus
	checkNeverFails
	checkDropped
	checkNotStarted
	checkHidden
	checkSound
)

type healthCheck struct {
	quality checkQuality
	// weight is what the result adds to the priority. With 0 a failure gives up the address outright.
	weight int
	// throughVIP means that it fails on every node once the holder is gone.
	throughVIP bool
	// cannotRun means that it fails whatever the API server does.
	cannotRun bool
}

// node is what a health check runs on.
type node struct {
	*disk
	endpoint
	apiServerPort int
}

// maxScripts is how many scripts are judged for one node, and how many files are followed for each.
const maxScripts = 16

// harmless matches a command that always succeeds.
const harmless = `(exit 0|true|:|(echo|logger)\b[^\n;|&]*)`

var (
	healthPath  = regexp.MustCompile(`/(healthz|readyz|livez)\b`)
	blindPath   = regexp.MustCompile(`/(healthz|readyz|livez)(/(ping|log)\b|\?\S*exclude=etcd)`)
	curl        = regexp.MustCompile(`\bcurl\b`)
	heedsStatus = regexp.MustCompile(`\bcurl\b[^\n;|&]*\s(--fail|-[a-zA-Z]*f[a-zA-Z]*)\b|=\s*["']?ok\b`)
	// Printing the status changes no exit code. Something has to test it.
	printsStatus = regexp.MustCompile(`http_code|response_code`)
	compares     = regexp.MustCompile(`\b(test|grep|case|awk)\s|\[\s|\(\(`)
	// A failure's body lists the checks that passed as "[+]ping ok", so a search for ok must match the whole line.
	grepsStatus = regexp.MustCompile(`\bgrep\b[^\n]*(\bOK\b|[^.\w]200\b|\^ok\b|\s(-[a-zA-Z]*x[a-zA-Z]*|--line-regexp)\s[^\n]*\bok\b)`)
	localHost   = regexp.MustCompile(`localhost|127\.0\.0\.1\b|\[::1\]`)
	urlHost     = regexp.MustCompile(`https?://(\[[^\]]+\]|[^\s:/"']+)`)
	healthURL   = regexp.MustCompile(`:(\d+)/(healthz|readyz|livez)\b`)
	endsWell    = regexp.MustCompile(`(\n|;|\|\|)\s*` + harmless + `[\s;"']*$`)
	// onlyReports is an if at the end of a script, none of whose branches can fail.
	onlyReports   = regexp.MustCompile(`\bif\s[^\n;]*[;\s]+then\s+((else\s+)?` + harmless + `[;\n][;\s]*)+fi[\s;"']*$`)
	exitsBadly    = regexp.MustCompile(`\b(exit|exec)\b[ \t]*([^0 \t]|$)`)
	errExit       = regexp.MustCompile(`(\bset|(?m:^)#!\S+)[ \t]+(-[a-z]*e|-o errexit)`)
	stopsService  = regexp.MustCompile(`systemctl\s+stop\s+keepalived`)
	shellComment  = regexp.MustCompile(`(?m)^\s*#.*$`)
	commonProgram = regexp.MustCompile(`^(curl|wget|nc|ncat|killall|pgrep|pidof|pkill|systemctl|true|test|sh|bash|env|timeout)$`)
)

func (n node) bestCheck(root, instance *statement) (best healthCheck) {
	// Any tracked script without a weight takes the address from its node when it fails, however good the others are.
	var fatal healthCheck
	consider := func(check healthCheck) {
		winsTie := check.quality == best.quality && check.weight == 0
		if check.quality > best.quality || winsTie {
			best = check
		}
	}
	tracked, dropsWeighted := instance.entries("track_script"), false
	for group := range root.all("vrrp_sync_group") {
		if slices.ContainsFunc(group.entries("group"), func(s *statement) bool { return slices.Contains(s.words, instance.argument()) }) {
			tracked = append(tracked, group.entries("track_script")...)
			dropsWeighted = !group.has("sync_group_tracking_weight") && !group.has("global_tracking")
		}
	}
	judged := 0
	for script := range root.all("vrrp_script") {
		i := slices.IndexFunc(tracked, func(s *statement) bool { return s.words[0] == script.argument() })
		if i < 0 || judged >= maxScripts {
			continue
		}
		judged++
		check := n.judgeScript(script.value("script"))
		weight, overridden := strings.CutPrefix(tracked[i].argument(), "weight ")
		if !overridden {
			weight = script.value("weight")
		}
		if weight != "" {
			check.weight = number(weight)
		}
		if dropsWeighted && check.weight != 0 && check.weight != unknownNumber {
			check.quality = checkDropped
		}
		if check.weight == 0 {
			fatal.throughVIP, fatal.cannotRun = fatal.throughVIP || check.throughVIP && check.quality != checkNeverFails, fatal.cannotRun || check.cannotRun
		}
		consider(check)
	}
	if instance.has("track_process") {
		consider(healthCheck{quality: checkShallow})
	}
	// Some templates run a monitor of their own that stops the service.
	for _, file := range n.paths() {
		content := n.files[file]
		if judged >= maxScripts || !stopsService.MatchString(content) || !healthPath.MatchString(content) {
			continue
		}
		judged++
		check := n.judgeText(content)
		if check.quality == checkSound && !n.starts(file) {
			check.quality = checkNotStarted
		}
		consider(check)
	}
	best.throughVIP, best.cannotRun = best.throughVIP || fatal.throughVIP, best.cannotRun || fatal.cannotRun
	return best
}

// judgeScript follows a command into the files that it runs.
func (n node) judgeScript(command string) healthCheck {
	words := strings.Fields(command)
	text, hidden, followed := command, false, map[string]bool{}
	for i := 0; i < len(words); i++ {
		word := path.Clean(strings.Trim(words[i], `"';`))
		executed := i == 0 || path.Ext(word) == ".sh"
		if content, found := n.files[word]; !found {
			unknownProgram := executed && !commonProgram.MatchString(path.Base(word))
			hidden = hidden || unknownProgram
		} else if !followed[word] && len(followed) < maxScripts {
			// The text ends with a file that makes the request, since its ending decides the exit code.
			if followed[word] = true; healthPath.MatchString(content) {
				text += "\n" + content
			} else {
				text = content + "\n" + text
			}
			words = append(words, strings.Fields(shellComment.ReplaceAllString(content, ""))...)
		}
	}
	if hidden && !healthPath.MatchString(text) {
		return healthCheck{quality: checkHidden}
	}
	check := n.judgeText(text)
	if check.quality == checkSound && neverFails(text) {
		check.quality = checkNeverFails
	}
	if len(words) > 0 {
		// The kernel takes the carriage return for a part of the interpreter's name.
		first, _, _ := strings.Cut(n.files[words[0]], "\n")
		check.cannotRun = strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "\r")
	}
	return check
}

// neverFails reports whether a script ends with a command that succeeds, and has no other way out.
func neverFails(script string) bool {
	text := shellComment.ReplaceAllString(script, "")
	if exitsBadly.MatchString(text) || stopsService.MatchString(text) {
		return false
	}
	// set -e spares the condition of an if.
	if at := onlyReports.FindStringIndex(text); at != nil {
		return !healthPath.MatchString(text[:at[0]]) || !errExit.MatchString(script)
	}
	ending := endsWell.FindStringSubmatch(text)
	if ending == nil {
		return false
	}
	// set -e spares a command that has an alternative.
	excused := ending[1] == "||" && len(healthPath.FindAllString(text, 2)) == 1 &&
		healthPath.MatchString(text[strings.LastIndex(strings.TrimSpace(text), "\n")+1:])
	return excused || !errExit.MatchString(script)
}

// withoutOtherPorts drops the requests that go neither to the API server nor to its proxy.
func (n node) withoutOtherPorts(text string) string {
	return healthURL.ReplaceAllStringFunc(text, func(url string) string {
		if port := number(healthURL.FindStringSubmatch(url)[1]); port != n.port && port != n.apiServerPort {
			return ""
		}
		return url
	})
}

func (n node) judgeText(text string) healthCheck {
	text = strings.ReplaceAll(shellComment.ReplaceAllString(text, ""), "\\\n", " ")
	check := healthCheck{quality: checkSound}
	switch {
	case !healthPath.MatchString(n.withoutOtherPorts(blindPath.ReplaceAllString(text, ""))):
		check.quality = checkShallow
	case curl.MatchString(text) && !heedsStatus.MatchString(text) && !grepsStatus.MatchString(text) &&
		(!printsStatus.MatchString(text) || !compares.MatchString(text)):
		check.quality = checkIgnoresStatus
	}
	check.throughVIP = !localHost.MatchString(text) &&
		slices.ContainsFunc(urlHost.FindAllStringSubmatch(text, -1), func(match []string) bool { return n.vip.Is(match[1]) })
	return check
}
