package announcer

import (
	"net/netip"
	"path"
	"slices"
	"strings"
)

// proxy is what stands between the virtual IP and the API servers on one node.
type proxy int

// From worst to best.
const (
	proxyNone proxy = iota
	// proxySingle has one server to send connections to.
	proxySingle
	// proxyUnchecked has several, and does not notice when one stops.
	proxyUnchecked
	// proxyUnknown may be in front, but its port or its servers are filled in on the node.
	proxyUnknown
	proxySound
)

// endpoint is where clients connect.
type endpoint struct {
	vip  Address
	port int
}

// at reports whether a listener's host is the virtual IP, or stands for it or for every address.
func (e endpoint) at(host string) bool {
	ip, err := netip.ParseAddr(canonical(host))
	if err != nil {
		return host != "localhost"
	}
	return ip.IsUnspecified() || e.vip.Is(host)
}

// listening lowers a proxy's rank by what is known of its port, which may be a range.
func (e endpoint) listening(ports string, p proxy) proxy {
	first, last, isRange := strings.Cut(ports, "-")
	if !isRange {
		last = first
	}
	switch low, high := number(first), number(last); {
	case low == unknownNumber || high == unknownNumber:
		return min(p, proxyUnknown)
	case low <= e.port && e.port <= high:
		return p
	}
	return proxyNone
}

// backend is one server of a proxy.
type backend struct {
	address string
	checked bool
}

func rank(backends []backend) proxy {
	distinct, filledIn, checked := map[string]bool{}, false, true
	for _, b := range backends {
		distinct[b.address] = true
		filledIn = filledIn || strings.Contains(b.address, placeholder)
		checked = checked && b.checked
	}
	switch {
	case len(backends) == 0:
		return proxyUnknown
	case len(distinct) == 1 && !filledIn:
		return proxySingle
	case !checked:
		return proxyUnchecked
	// A loop on the node may have made several of it.
	case len(backends) == 1:
		return proxyUnknown
	}
	return proxySound
}

// virtualServer ranks the best of keepalived's own balancers for the endpoint.
func virtualServer(root *statement, e endpoint) (best proxy) {
	groups := map[string][]*statement{}
	for group := range root.all("virtual_server_group") {
		groups[group.argument()] = group.block
	}
	for server := range root.all("virtual_server") {
		if len(server.words) < 3 || strings.EqualFold(server.value("protocol"), "UDP") {
			continue
		}
		var backends []backend
		for target := range server.all("real_server") {
			checked := slices.ContainsFunc([]string{"TCP_CHECK", "HTTP_GET", "SSL_GET", "MISC_CHECK"}, target.has)
			backends = append(backends, backend{target.argument(), checked})
		}
		ranked, listeners := rank(backends), []*statement{{words: server.words[1:]}}
		if server.words[1] == "group" {
			listeners = groups[server.words[2]]
			delete(groups, server.words[2])
		}
		for _, listener := range listeners {
			switch words := listener.words; {
			case words[0] == "fwmark": // the firewall decides what it gets
				best = max(best, min(ranked, proxyUnknown))
			case len(words) >= 2 && e.at(words[0]):
				best = max(best, e.listening(words[1], ranked))
			}
		}
	}
	return best
}

// section is a frontend, backend or listen section of haproxy.cfg.
type section struct {
	binds    []string
	uses     []string
	backends []backend
	// checks means that default-server turns health checks on.
	checks bool
}

// haproxy ranks the best of haproxy's frontends for the endpoint.
func haproxy(d *disk, e endpoint) (best proxy) {
	var conf strings.Builder
	for _, file := range d.paths() {
		if path.Base(file) == "haproxy.cfg" || path.Dir(file) == "/etc/haproxy/conf.d" {
			conf.WriteString(d.configuration(d.files[file]) + "\n")
		}
	}
	sections, byName := parseHAProxy(conf.String())
	ranks := map[string]proxy{}
	for name, s := range byName {
		ranks[name] = rank(s.backends)
	}
	for _, s := range sections {
		// Which of several backends gets a connection cannot be told, so the worst counts.
		ranked := proxySound
		if len(s.uses) == 0 {
			ranked = rank(s.backends)
		}
		for _, name := range s.uses {
			used, defined := ranks[name]
			if !defined {
				used = proxyUnknown
			}
			ranked = min(ranked, used)
		}
		for _, bind := range s.binds {
			bind = bind[strings.LastIndex(bind, "@")+1:] // an address family
			if i := strings.LastIndex(bind, ":"); i >= 0 && e.at(bind[:i]) {
				best = max(best, e.listening(bind[i+1:], ranked))
			} else if bind == placeholder {
				best = max(best, min(ranked, proxyUnknown))
			}
		}
	}
	return best
}

func parseHAProxy(conf string) (sections []*section, backends map[string]*section) {
	defaults := &section{}
	current, backends := defaults, map[string]*section{}
	for line := range strings.Lines(templated.ReplaceAllString(conf, placeholder)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.ReplaceAll(line, `"`, ""))
		if len(words) == 0 {
			continue
		}
		// Padding spares each keyword a test of its length.
		words = append(words, "", "")
		switch words[0] {
		case "defaults":
			defaults = &section{}
			current = defaults
		case "global", "peers", "resolvers", "ring", "log-forward":
			current = &section{}
		case "frontend", "backend", "listen":
			current = &section{checks: defaults.checks}
			sections = append(sections, current)
			if words[0] != "frontend" {
				backends[words[1]] = current
			}
		case "bind":
			current.binds = append(current.binds, strings.Split(words[1], ",")...)
		case "default_backend", "use_backend":
			current.uses = append(current.uses, words[1])
		case "default-server":
			current.checks = current.checks || slices.Contains(words, "check")
		case "server", "server-template":
			current.addServer(words)
		}
	}
	return sections, backends
}

func (s *section) addServer(words []string) {
	options := words[2:]
	if slices.Contains(options, "disabled") {
		return
	}
	asked := s.checks || slices.Contains(options, "check") || slices.Contains(options, "track")
	server := backend{words[2], asked && !slices.Contains(options, "no-check")}
	if words[0] == "server-template" {
		// It stands for as many servers as a DNS name has addresses.
		server.address = placeholder
		s.backends = append(s.backends, server)
	}
	s.backends = append(s.backends, server)
}
