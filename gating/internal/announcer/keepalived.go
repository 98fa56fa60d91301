package announcer

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Keepalived is the VRRP instance that a node runs for the virtual IP. It keeps no text, which could hold a password.
type Keepalived struct {
	// Announces is false if no instance lists the address.
	Announces bool
	// Balances means that a proxy on the holder spreads, or may spread, the endpoint's connections over several API servers.
	Balances bool
	// TooLarge means that the configuration was not read, and may have such an instance.
	TooLarge bool

	routerID, priority int
	preempts           bool
	check              healthCheck
	proxy              proxy
}

const (
	defaultPriority = 100
	defaultPort     = 6443
	keepalivedConf  = "/etc/keepalived/keepalived.conf"
)

// ParseKeepalived returns nil if the bootstrap configuration shows no VRRP instance.
func ParseKeepalived(bootstrap Bootstrap, vip Address) *Keepalived {
	d := bootstrap.disk()
	e := endpoint{vip, cmp.Or(bootstrap.EndpointPort, defaultPort)}
	n := node{d, e, cmp.Or(bootstrap.APIServerPort, defaultPort)}
	if k := bootstrap.K0s.keepalived(n); k != nil {
		return k
	}
	root := readKeepalived(d, bootstrap.Commands)
	if d.tooLarge() {
		return &Keepalived{TooLarge: true}
	}
	if !root.has("vrrp_instance") {
		return nil
	}
	instance := instanceFor(root, vip)
	if instance == nil {
		return &Keepalived{}
	}
	inFront := max(virtualServer(root, e), haproxy(d, e))
	if d.tooLarge() {
		return &Keepalived{TooLarge: true}
	}
	k := &Keepalived{
		Announces: true,
		Balances:  inFront > proxySingle,
		proxy:     inFront,
		routerID:  number(instance.value("virtual_router_id")),
		priority:  defaultPriority,
		preempts:  !instance.has("nopreempt") || instance.value("state") == "MASTER",
		check:     n.bestCheck(root, instance),
	}
	if instance.has("priority") {
		k.priority = number(instance.value("priority"))
	}
	return k
}

// readKeepalived reads the file that keepalived does, with those that it includes. If that shows no instance, the
// configuration gets there by means that cannot be followed, and every text that looks like one counts.
func readKeepalived(d *disk, commands []string) *statement {
	root, unread := &statement{}, d.paths()
	for patterns := []string{keepalivedConf}; len(patterns) > 0 && d.left >= 0; patterns = patterns[1:] {
		unread = slices.DeleteFunc(unread, func(file string) bool {
			matches, _ := path.Match(patterns[0], file) // a malformed pattern includes nothing
			if !d.spend(file) || !matches {
				return false
			}
			root.block = append(root.block, parseStatements(d.configuration(d.files[file])).block...)
			for _, match := range include.FindAllStringSubmatch(d.files[file], -1) {
				if !path.IsAbs(match[1]) {
					match[1] = path.Join(path.Dir(file), match[1])
				}
				patterns = append(patterns, match[1])
			}
			return true
		})
	}
	if root.has("vrrp_instance") {
		return root
	}
	texts := slices.Clone(commands)
	for _, file := range unread {
		texts = append(texts, d.files[file])
	}
	for _, text := range texts {
		if strings.Contains(text, "vrrp_") || strings.Contains(text, "virtual_server") {
			root.block = append(root.block, parseStatements(d.configuration(text)).block...)
		}
	}
	return root
}

var include = regexp.MustCompile(`(?m)^[ \t]*include[rmwba]?[ \t]+"?([^\s"]+)`)

// instanceFor prefers the instance that lists the address to one whose address is filled in on the node.
func instanceFor(root *statement, vip Address) (guess *statement) {
	for instance := range root.all("vrrp_instance") {
		for _, entry := range slices.Concat(instance.entries("virtual_ipaddress"), instance.entries("virtual_ipaddress_excluded")) {
			if vip.Is(entry.words[0]) {
				return instance
			}
			// keepalived takes only IP addresses, so anything else is replaced before it starts.
			if _, err := netip.ParseAddr(canonical(entry.words[0])); err != nil {
				guess = instance
			}
		}
	}
	return guess
}

const unreadConfiguration = "its keepalived and haproxy configuration is larger than the limit of 512 KiB"

const unrunnableCheck = "its keepalived health check is a script with Windows line endings, which cannot be run"

// WouldKeep returns why it would keep the address after its node's API server has stopped, or nil.
func (k *Keepalived) WouldKeep() *Obstacle {
	obstacle := k.checkObstacle()
	switch {
	case obstacle == nil || k.proxy == proxySound: // its connections go to the other API servers
		return nil
	case k.proxy == proxyUnknown:
		return Obstaclef(Unverified, "%s, and its proxy's port or servers are filled in on the node", obstacle.Text)
	case k.proxy == proxyUnchecked:
		obstacle.Text += ", and its proxy does not check the API servers"
	case k.proxy == proxySingle:
		obstacle.Text += ", and its proxy has only one API server"
	}
	return obstacle
}

// ProxyFallsShort reports whether the endpoint's proxy is seen to go on using an API server that has stopped.
func (k *Keepalived) ProxyFallsShort() bool {
	return k.proxy == proxySingle || k.proxy == proxyUnchecked
}

func (k *Keepalived) checkObstacle() *Obstacle {
	switch {
	case k.TooLarge:
		return Obstaclef(Unverified, unreadConfiguration)
	case !k.Announces:
		return Obstaclef(Unverified, "its bootstrap configuration has no vrrp_instance for the address that it holds")
	case k.check.cannotRun:
		return Obstaclef(Configuration, unrunnableCheck)
	case k.check.quality == checkMissing:
		return Obstaclef(Configuration, "its keepalived has no API server health check (track_script)")
	case k.check.quality == checkShallow:
		return Obstaclef(Configuration, "its keepalived health check does not ask /readyz or /healthz about the API server's etcd, so it passes when that is lost")
	case k.check.quality == checkIgnoresStatus:
		return Obstaclef(Configuration, "its keepalived health check runs curl without --fail, so HTTP 500 counts as healthy")
	case k.check.quality == checkNeverFails:
		return Obstaclef(Configuration, "its keepalived health check exits with 0 whatever the API server answers")
	case k.check.quality == checkNotStarted:
		return Obstaclef(Unverified, "its bootstrap configuration has a monitor that would stop keepalived, and nothing that starts the monitor")
	case k.check.quality == checkDropped:
		return Obstaclef(Configuration, "its keepalived ignores the health check, which has a weight, in a vrrp_sync_group without sync_group_tracking_weight")
	case k.check.quality == checkHidden:
		return Obstaclef(Unverified, "its keepalived health check runs a script that is not in its bootstrap configuration")
	}
	return nil
}

// CannotSucceed returns why it could not take the address from holder, which may be nil, or nil.
func (k *Keepalived) CannotSucceed(holder *Keepalived, vip Address) *Obstacle {
	switch {
	case k.TooLarge:
		return Obstaclef(Unverified, unreadConfiguration)
	// The nodes may know the address by another spelling, as behind NAT.
	case !k.Announces && holder != nil && !holder.Announces:
		return Obstaclef(Unverified, "its keepalived has no vrrp_instance for %s, nor has the holder's", vip)
	case !k.Announces:
		return Obstaclef(Configuration, "its keepalived has no vrrp_instance for %s", vip)
	case k.check.throughVIP:
		return Obstaclef(Configuration, "its keepalived health check asks the virtual IP, so it fails when the holder does")
	case k.check.cannotRun:
		return Obstaclef(Configuration, unrunnableCheck)
	case holder == nil || !holder.Announces:
		return nil
	case k.routerID != holder.routerID && k.routerID != unknownNumber && holder.routerID != unknownNumber:
		return Obstaclef(Configuration, "its virtual_router_id is %d, the holder's is %d", k.routerID, holder.routerID)
	case holder.check.weight == 0 || holder.proxy >= proxyUnknown:
		return nil
	case holder.check.weight == unknownNumber:
		return Obstaclef(Unverified, "the weight of the holder's health check is filled in on the node")
	// A weighted check only lowers the holder's priority. The address moves if the successor then has the higher one.
	case !k.preempts:
		return Obstaclef(Configuration, "it sets nopreempt, and the holder's health check has a weight, so it only lowers the priority")
	case k.priority == unknownNumber || holder.priority == unknownNumber:
		return Obstaclef(Unverified, "its priority cannot be compared with the holder's, whose health check has a weight")
	}
	healthy, failed := k.priority+max(k.check.weight, 0), holder.priority+min(holder.check.weight, 0)
	switch {
	case healthy > failed:
		return nil
	case k.check.weight == unknownNumber:
		return Obstaclef(Unverified, "the weight of its health check is filled in on the node")
	}
	return Obstaclef(Configuration, "its priority %d does not beat the %d that the holder keeps when its health check fails", healthy, failed)
}
