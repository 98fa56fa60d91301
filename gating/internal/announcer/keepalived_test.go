package announcer

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

const soundCheck = `script "/usr/bin/curl -fsk https://127.0.0.1:6443/readyz"`

// conf has a tracked script unless script is empty. Later lines of instance override the earlier.
func conf(script, instance string) string {
	text := "vrrp_instance VI_1 {\n state BACKUP\n virtual_router_id 51\n priority 100\n virtual_ipaddress {\n 127.0.0.100/24 dev eth0\n }\n" + instance + "\n"
	if script == "" {
		return text + "}\n"
	}
	return "vrrp_script api {\n" + script + "\n}\n" + text + "track_script {\n api\n }\n}\n"
}

func onNode(conf string, files ...File) Bootstrap {
	return Bootstrap{Files: append(files, File{"/etc/keepalived/keepalived.conf", conf})}
}

func running(b Bootstrap, commands ...string) Bootstrap {
	b.Commands = commands
	return b
}

func TestScriptWithWindowsLineEndings(t *testing.T) {
	k := ParseKeepalived(onNode(conf(`script "/check"`, ""), File{"/check", "#!/bin/sh\r\ncurl -fk https://localhost:6443/readyz\r\n"}), vip)
	NewWithT(t).Expect(k.CannotSucceed(k, vip)).To(obstacle(Configuration, "Windows line endings"))
	NewWithT(t).Expect(k.WouldKeep()).To(obstacle(Configuration, "Windows line endings"))
}

func TestKeepalivedClings(t *testing.T) {
	script := func(content string) File { return File{"/etc/keepalived/check.sh", content} }
	const request = "curl -fsk https://localhost:6443/readyz"
	monitor, unit := script(request+" || systemctl stop keepalived"), File{"/etc/systemd/system/watch.service", "ExecStart=/etc/keepalived/check.sh"}
	const runsScript = `script "/etc/keepalived/check.sh"`
	for name, tc := range map[string]struct {
		bootstrap Bootstrap
		want      types.GomegaMatcher
	}{
		"sound":                 {onNode(conf(soundCheck, "")), BeNil()},
		"no check":              {onNode(conf("", "")), obstacle(Configuration, "no API server health check")},
		"check is not tracked":  {onNode("vrrp_script api {\n" + soundCheck + "\n}\n" + conf("", "")), obstacle(Configuration, "no API server health check")},
		"tracking is a comment": {onNode("vrrp_script api {\n" + soundCheck + "\n}\n" + conf("", "# track_script { api }\n! track_script { api }")), obstacle(Configuration, "no API server")},
		"tracked by a group": {onNode("vrrp_script api {\n" + soundCheck + "\n}\nvrrp_sync_group all {\ngroup { VI_1 }\ntrack_script { api }\n}\n" + conf("", "")),
			BeNil()},
		"weighted in a group":          {onNode("vrrp_sync_group all {\ngroup { VI_1 }\n}\n" + conf(soundCheck+"\nweight -2", "")), obstacle(Configuration, "vrrp_sync_group")},
		"the group takes weights":      {onNode("vrrp_sync_group all {\ngroup { VI_1 }\nsync_group_tracking_weight\n}\n" + conf(soundCheck+"\nweight -2", "")), BeNil()},
		"curl without --fail":          {onNode(conf(`script "curl -sk https://127.0.0.1:6443/healthz"`, "")), obstacle(Configuration, "without --fail")},
		"curl whose body counts":       {onNode(conf(runsScript, ""), script("curl -sk https://localhost:6443/healthz | grep -qx ok")), BeNil()},
		"anchored body":                {onNode(conf(runsScript, ""), script("curl -sk https://localhost:6443/healthz | grep -q '^ok'")), BeNil()},
		"status line":                  {onNode(conf(runsScript, ""), script("curl -ski https://localhost:6443/healthz | grep -q '200 OK'")), BeNil()},
		"200 in an address":            {onNode(conf(runsScript, ""), script("curl -sk https://localhost:6443/healthz || exit 1\nip addr | grep -q 127.0.0.200")), obstacle(Configuration, "without --fail")},
		"ok anywhere in the body":      {onNode(conf(runsScript, ""), script("curl -sk https://localhost:6443/healthz | grep -q ok")), obstacle(Configuration, "without --fail")},
		"--fail in a comment":          {onNode(conf(runsScript, ""), script("curl -sk https://localhost:6443/healthz\n# add --fail")), obstacle(Configuration, "without --fail")},
		"-f of another command":        {onNode(conf(runsScript, ""), script("curl -sk https://localhost:6443/healthz || exit 1\nrm -f /tmp/x")), obstacle(Configuration, "without --fail")},
		"continued line":               {onNode(conf(runsScript, ""), script("curl -sk \\\n --fail https://localhost:6443/healthz")), BeNil()},
		"only the port":                {onNode(conf(`script "nc -z localhost 6443"`, "")), obstacle(Configuration, "does not ask /readyz")},
		"only a ping":                  {onNode(conf(`script "curl -fk https://localhost:6443/livez/ping"`, "")), obstacle(Configuration, "does not ask /readyz")},
		"etcd is left out":             {onNode(conf(`script "curl -fk https://localhost:6443/livez?verbose&exclude=etcd"`, "")), obstacle(Configuration, "does not ask /readyz")},
		"only the kubelet":             {onNode(conf(`script "curl -f http://localhost:10248/healthz"`, "")), obstacle(Configuration, "does not ask /readyz")},
		"a ping, then all":             {onNode(conf(runsScript, ""), script("curl -fk https://localhost:6443/livez/ping &&\ncurl -fk https://localhost:6443/readyz")), BeNil()},
		"only the process":             {onNode(conf("", "track_process { apiserver }")), obstacle(Configuration, "does not ask /readyz")},
		"script in the image":          {onNode(conf(runsScript, "")), obstacle(Unverified, "not in its bootstrap configuration")},
		"another program's port":       {onNode(conf(`script "curl -f http://localhost:8404/healthz"`, "")), obstacle(Configuration, "does not ask /readyz")},
		"failure is excused":           {onNode(conf(runsScript, ""), script("set -e\n"+request+" || true\n")), obstacle(Configuration, "exits with 0")},
		"failure is overwritten":       {onNode(conf(runsScript, ""), script(request+"\nexit 0\n")), obstacle(Configuration, "exits with 0")},
		"status is only printed":       {onNode(conf(runsScript, ""), script("curl -sk -o /dev/null -w %{http_code} https://localhost:6443/readyz")), obstacle(Configuration, "without --fail")},
		"status is compared":           {onNode(conf(runsScript, ""), script("code=$(curl -sk -o /dev/null -w %{http_code} https://localhost:6443/readyz)\n[ $code -lt 400 ]")), BeNil()},
		"failure is only reported":     {onNode(conf(runsScript, ""), script("if "+request+"; then echo ok; else echo failed; fi")), obstacle(Configuration, "exits with 0")},
		"also under set -e":            {onNode(conf(runsScript, ""), script("set -e\nif ! "+request+"\nthen\n  logger failed\nfi\n")), obstacle(Configuration, "exits with 0")},
		"a helper's ending":            {onNode(conf(runsScript, ""), script(". /env.sh\n"+request), File{"/env.sh", "if [ -n $DEBUG ]; then echo checking; fi"}), BeNil()},
		"a branch fails":               {onNode(conf(runsScript, ""), script("if "+request+"; then echo ok; else echo failed; false; fi")), BeNil()},
		"a branch asks":                {onNode(conf(runsScript, ""), script("if pidof kubelet; then "+request+"; else echo early; fi")), BeNil()},
		"set -e ends it before the if": {onNode(conf(runsScript, ""), script("set -e\n"+request+"\nif pidof kubelet; then echo ok; fi")), BeNil()},
		"too large to parse":           {onNode("include /more\n"+conf(soundCheck, ""), File{"/more", strings.Repeat("a\n", 300<<10)}), obstacle(Unverified, "limit of 512 KiB")},
		"failure ends it":              {onNode(conf(runsScript, ""), script("#!/bin/sh -e\n"+request+"\necho well\n")), BeNil()},
		"failure exits":                {onNode(conf(runsScript, ""), script(request+" || exit 1\nexit 0\n")), BeNil()},
		"a monitor stops it":           {running(onNode(conf("", ""), monitor), "nohup /etc/keepalived/check.sh &"), BeNil()},
		"a unit runs the monitor":      {running(onNode(conf("", ""), monitor, unit), "systemctl enable --now watch.service"), BeNil()},
		"nothing runs the monitor":     {running(onNode(conf("", ""), monitor, unit), "chmod +x /etc/keepalived/check.sh"), obstacle(Unverified, "nothing that starts")},
		"one script runs another":      {onNode(conf(runsScript, ""), script("exec /probe"), File{"/probe", request}), BeNil()},
		"which is in the image":        {onNode(conf(runsScript, ""), script("exec /probe.sh")), obstacle(Unverified, "not in its bootstrap configuration")},
		"a sound spare copy":           {onNode(conf("", ""), File{"/etc/keepalived/keepalived.bak", conf(soundCheck, "")}), obstacle(Configuration, "no API server")},
		"an included script":           {onNode("include conf.d/*.conf\n"+conf("", "track_script { api }"), File{"/etc/keepalived/conf.d/a.conf", "vrrp_script api {\n" + soundCheck + "\n}"}), BeNil()},
		"replaced by a command":        {running(onNode(conf(soundCheck, "")), "cat >"+keepalivedConf+" <<EOF\n"+conf("", "")+"EOF"), obstacle(Configuration, "no API server")},
		"script by a command":          {running(onNode(conf(runsScript, "")), "cat >/etc/keepalived/check.sh <<EOF\n"+request+"\nEOF"), BeNil()},
		"bad script by a command":      {running(onNode(conf(runsScript, ""), script(request)), "echo 'nc -z localhost 6443' >/etc/keepalived/check.sh"), obstacle(Configuration, "does not ask")},
		"written by a command":         {Bootstrap{Commands: []string{"cat <<EOF >/etc/keepalived/keepalived.conf\n" + conf(soundCheck, "") + "EOF"}}, BeNil()},
		"braces on their own":          {onNode(strings.ReplaceAll(conf(soundCheck, ""), " {", "\n{")), BeNil()},
		"templated address":            {onNode(strings.ReplaceAll(conf("", ""), "127.0.0.100", "{{ ds.meta_data.vip }}")), obstacle(Configuration, "no API server")},
		"address put in by sed":        {onNode(strings.ReplaceAll(conf("", ""), "127.0.0.100", "__VIP__")), obstacle(Configuration, "no API server")},
		"another address":              {onNode(strings.ReplaceAll(conf(soundCheck, ""), "127.0.0.100", "127.0.0.10")), obstacle(Unverified, "no vrrp_instance")},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(ParseKeepalived(tc.bootstrap, vip).WouldKeep()).To(tc.want) })
	}
}

func TestKeepalivedCannotSucceed(t *testing.T) {
	const throughVIP = "vrrp_script vip {\nscript \"curl -fk https://127.0.0.100:6443/readyz\"\n}\n"
	sound, weighted := conf(soundCheck, ""), conf(soundCheck+"\nweight -2", "priority 101")
	for name, tc := range map[string]struct {
		holder, successor string
		want              types.GomegaMatcher
	}{
		"alike":                            {sound, sound, BeNil()},
		"needs no check itself":            {sound, conf("", ""), BeNil()},
		"another address":                  {sound, strings.ReplaceAll(sound, "127.0.0.100", "127.0.0.10"), obstacle(Configuration, "no vrrp_instance for api.example")},
		"another router id":                {sound, conf(soundCheck, "virtual_router_id 52"), obstacle(Configuration, "is 52, the holder's is 51")},
		"templated router id":              {sound, conf(soundCheck, "virtual_router_id ${ROUTER}"), BeNil()},
		"asks the VIP":                     {sound, conf(`script "curl -fk https://127.0.0.100:6443/readyz"`, ""), obstacle(Configuration, "asks the virtual IP")},
		"a second script asks it":          {sound, throughVIP + conf(soundCheck, "track_script { vip }"), obstacle(Configuration, "asks the virtual IP")},
		"or only logs":                     {sound, strings.Replace(throughVIP, "readyz", "readyz || logger down", 1) + conf(soundCheck, "track_script { vip }"), BeNil()},
		"which only has a weight":          {sound, throughVIP + conf(soundCheck, "track_script { vip weight -2 }"), BeNil()},
		"outbids a weight":                 {weighted, sound, BeNil()},
		"does not outbid":                  {weighted, conf(soundCheck, "priority 99"), obstacle(Configuration, "priority 99 does not beat the 99")},
		"never preempts":                   {weighted, conf(soundCheck, "nopreempt"), obstacle(Configuration, "nopreempt")},
		"priority is unknown":              {weighted, conf(soundCheck, "priority $PRIORITY"), obstacle(Unverified, "priority")},
		"weight is unknown":                {conf(soundCheck+"\nweight ${WEIGHT}", ""), sound, obstacle(Unverified, "weight")},
		"tracked with an unknown weight":   {strings.Replace(sound, "\n api\n", "\n api weight {{ w }}\n", 1), sound, obstacle(Unverified, "weight")},
		"own weight is unknown":            {weighted, conf(soundCheck+"\nweight ${WEIGHT}", "priority 99"), obstacle(Unverified, "weight")},
		"outbids with any weight":          {weighted, conf(soundCheck+"\nweight ${WEIGHT}", ""), BeNil()},
		"the holder lacks the address too": {strings.ReplaceAll(sound, "127.0.0.100", "127.0.0.10"), strings.ReplaceAll(sound, "127.0.0.100", "127.0.0.10"), obstacle(Unverified, "no vrrp_instance")},
		"bonus for health":                 {conf(soundCheck+"\nweight 5", ""), conf(soundCheck+"\nweight 5", "priority 96"), BeNil()},
	} {
		t.Run(name, func(t *testing.T) {
			holder := ParseKeepalived(onNode(tc.holder), vip)
			NewWithT(t).Expect(ParseKeepalived(onNode(tc.successor), vip).CannotSucceed(holder, vip)).To(tc.want)
		})
	}
}

func TestSampleKeepalivedPassesTheLint(t *testing.T) {
	g, address := NewWithT(t), Address{"192.0.2.100"}
	sample, err := os.ReadFile("../../../config/samples/keepalived.conf")
	g.Expect(err).NotTo(HaveOccurred())
	k := ParseKeepalived(onNode(string(sample)), address)
	g.Expect(k.WouldKeep()).To(BeNil())
	g.Expect(k.CannotSucceed(k, address)).To(BeNil())
}

func FuzzParseKeepalived(f *testing.F) {
	for _, seed := range []string{"", "}}}", "{", `vrrp_instance "`, "vrrp_instance a" + strings.Repeat(" x {", 1000), conf(soundCheck, ""), conf("script", "priority")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bootstrap := onNode(text+"\nauthentication { auth_pass hunter2 }", File{"/etc/haproxy/haproxy.cfg", text})
		bootstrap.Talos.Data = text
		NewWithT(t).Expect(Unjudged(running(bootstrap, text), vip)).NotTo(ContainSubstring("hunter2"))
		if k := ParseKeepalived(running(bootstrap, text), vip); k != nil {
			NewWithT(t).Expect(fmt.Sprintf("%+v %v %v", k, k.WouldKeep(), k.CannotSucceed(k, vip))).NotTo(ContainSubstring("hunter2"))
		}
	})
}
