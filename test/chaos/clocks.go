package chaos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/test/chaos/skew"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/tools"
)

// clockSkew is far beyond what the manager tolerates.
const clockSkew = 90 * time.Second

// buildSkewable builds the manager with package skew, and returns a path to it for each replica.
func (r *rig) buildSkewable(ctx context.Context) (programs []string, _ error) {
	root, err := tools.Root()
	if err != nil {
		return nil, err
	}
	const name = "lockkeeper-manager"
	source, overlay, built := filepath.Join(r.Dir, "skew.go"), filepath.Join(r.Dir, "overlay.json"), filepath.Join(r.Dir, "skewable")
	if err := errors.Join(
		os.WriteFile(source, []byte(`package main; import _ "github.com/lockkeeper-capi/lockkeeper/test/chaos/skew"`), 0o600),
		os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, filepath.Join(root, "cmd", name, "skew.go"), source), 0o600),
	); err != nil {
		return nil, err
	}
	compiler := exec.CommandContext(ctx, "go", "-C", root, "build", "-overlay", overlay, "-ldflags=-s -w -checklinkname=0", "-o", built, "./cmd/"+name)
	if output, err := compiler.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the manager: %w: %s", err, output)
	}
	for i := range replicas {
		dir := filepath.Join(r.Dir, fmt.Sprint("replica-", i))
		programs = append(programs, filepath.Join(dir, name))
		if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(built, programs[i]), setClock(programs[i], 0)); err != nil {
			return nil, err
		}
	}
	return programs, nil
}

// setClock writes in place, since the program has the file mapped.
func setClock(program string, by time.Duration) error {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(program), skew.File), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.LittleEndian, int64(by/time.Second)), file.Close())
}

// skewClock sets one replica's clock wrong for as long as last takes. variant decides whose, and which way.
func (r *rig) skewClock(ctx context.Context, variant int64, last func()) error {
	r.skewing.Lock()
	defer r.skewing.Unlock()
	defer r.disturbed.touch()
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	i, by := (slices.Index(r.lockkeeper.Replicas, leader)+int(variant%2))%replicas, clockSkew
	if variant/2%2 == 0 {
		by = -by
	}
	r.skewedUntil.Store(new(time.Now().Add(time.Hour)))
	defer func() { r.skewedUntil.Store(new(time.Now())) }()
	if err := setClock(r.programs[i], by); err != nil {
		return err
	}
	err = sandbox.Wait(ctx, "a replica to tell the wrong time", func(ctx context.Context) error {
		told, err := timeOf(ctx, r.lockkeeper.Replicas[i])
		if off := time.Until(told); err == nil && (off-by).Abs() > clockSkew/2 {
			err = fmt.Errorf("its clock is off by %s", off)
		}
		return err
	})
	if err == nil {
		last()
	}
	return errors.Join(err, setClock(r.programs[i], 0))
}

func timeOf(ctx context.Context, replica *sandbox.Manager) (time.Time, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+replica.HealthPort.Address()+"/healthz", nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	return http.ParseTime(response.Header.Get("Date"))
}
