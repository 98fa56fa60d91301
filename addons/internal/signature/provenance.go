package signature

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/yamlsize"
)

// maxAliasBytes bounds what a provenance file expands to. Helm writes no alias.
const maxAliasBytes = 1 << 20

// Keyring verifies Helm's provenance files.
type Keyring struct{ keys openpgp.EntityList }

// NewKeyring reads the entries of a Secret that end in .gpg, which are binary, or in .asc, which are armoured.
func NewKeyring(entries map[string][]byte) (Keyring, error) {
	const what = "an OpenPGP keyring as gpg --export writes it, with --armor for .asc"
	keys, err := eachKey(entries, []string{".gpg", ".asc"}, what, func(name string, data []byte) ([]*openpgp.Entity, error) {
		if path.Ext(name) == ".asc" {
			return openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
		}
		return openpgp.ReadKeyRing(bytes.NewReader(data))
	})
	return Keyring{keys}, err
}

// Verify checks that a provenance file is signed by one of the keys, and is about the archive with that digest.
// The archive's own name and version are left to the caller.
func (k Keyring) Verify(provenance []byte, digest string) error {
	block, _ := clearsign.Decode(provenance)
	if block == nil {
		return errors.New("its provenance file is not a signed message")
	}
	switch _, err := block.VerifySignature(k.keys, nil); {
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return ErrUntrusted
	case err != nil:
		return fmt.Errorf("its provenance file does not verify: %w", err)
	}
	// The chart's metadata comes first, and then the digests.
	var sums struct {
		Files map[string]string `json:"files"`
	}
	documents := bytes.Split(block.Plaintext, []byte("\n...\n"))
	last := documents[len(documents)-1]
	if err := yamlsize.Check(last, maxAliasBytes); errors.Is(err, yamlsize.ErrTooLarge) {
		return fmt.Errorf("in its provenance file, %w", err)
	} else if err != nil || yaml.Unmarshal(last, &sums) != nil || !slices.Contains(slices.Collect(maps.Values(sums.Files)), digest) {
		return errors.New("its provenance file was signed for another archive")
	}
	return nil
}
