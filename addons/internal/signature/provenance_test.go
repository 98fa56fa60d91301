package signature

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	. "github.com/onsi/gomega"
)

// The manager itself reads a provenance file, and whoever writes the addon chooses the key.
func TestProvenanceIsNotExpandedWithoutBound(t *testing.T) {
	g := NewWithT(t)
	signer, err := openpgp.NewEntity("tenant", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	g.Expect(err).NotTo(HaveOccurred())
	verify := func(more string) error {
		var file bytes.Buffer
		text, err := clearsign.Encode(&file, signer.PrivateKey, nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(text.Write([]byte("name: app\n...\nfiles: {app.tgz: 'sha256:aa'}\n" + more))).Error().NotTo(HaveOccurred())
		g.Expect(text.Close()).To(Succeed())
		return Keyring{openpgp.EntityList{signer}}.Verify(file.Bytes(), "sha256:aa")
	}
	g.Expect(verify("")).To(Succeed())
	g.Expect(verify("a: &a " + strings.Repeat("x", 100<<10) + "\nb: [" + strings.Repeat("*a, ", 100) + "]")).To(MatchError(ContainSubstring("aliases expand")))
}
