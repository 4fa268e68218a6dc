package session

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/seal"
	"github.com/ferry/ferry/internal/wire"
)

// handshake starts every connection, with two hellos and two proofs. A proof is an HMAC, under the secret,
// of both hellos and the prover's role, so it can be neither replayed nor reflected, and nobody can strip a
// demand. The dialler proves first: a stranger who dials gets nothing to guess the secret from, sees no
// certificate and causes no work with public keys. With TLS both prove again, for that very channel.
type handshake struct {
	endpoint *Endpoint
	secret   string
	// conn is sealed on the way, if the terms say so.
	conn              net.Conn
	dialler, acceptor []byte
	terms             wire.Terms
	binding           []byte
}

func (e *Endpoint) newHello(target wire.Incarnation) wire.Hello {
	h := wire.Hello{Oldest: wire.OldestVersion, Newest: wire.NewestVersion, Features: wire.KnownFeatures, Demands: e.cfg.Demands, Target: target}
	_, _ = rand.Read(h.Nonce[:]) // never fails
	return h
}

func (h *handshake) proof(role string) []byte {
	transcript := make(wire.Encoder, 0, 64+len(h.dialler)+len(h.acceptor)+len(h.binding))
	for _, part := range []string{role, string(h.dialler), string(h.acceptor), string(h.binding)} {
		transcript.Text(part)
	}
	mac := hmac.New(sha256.New, []byte(h.secret))
	mac.Write(transcript)
	return mac.Sum(nil)
}

func (h *handshake) expectProof(role string) error {
	given, err := wire.ReadGreeting(h.conn)
	switch {
	case err != nil || hmac.Equal(given, h.proof(role)):
		return err
	case h.binding != nil:
		return fault.New(fault.ErrAuth, "something between the agents has opened their TLS")
	}
	return fault.New(fault.ErrAuth, "the peer has a different secret")
}

func (h *handshake) proveAsDialler() error {
	// If the peer has refused a certificate and hung up, the read tells why.
	_ = wire.WritePacket(h.conn, h.proof("dialler"))
	return h.expectProof("acceptor")
}

func (h *handshake) proveAsAcceptor() error {
	if err := h.expectProof("dialler"); err != nil {
		if isAuth(err) {
			_ = wire.WritePacket(h.conn, nil) // tells a wrong proof from a broken connection
		}
		return err
	}
	return wire.WritePacket(h.conn, h.proof("acceptor"))
}

// seal follows the first proofs.
func (h *handshake) seal(dialler bool) (err error) {
	demands := h.terms.Demands
	if _, local := h.conn.(*net.UnixConn); local {
		demands &^= wire.Checksums
	}
	if demands == 0 {
		return nil
	}
	from := h.conn.RemoteAddr()
	sealed := seal.New(h.conn, func(why error) { h.endpoint.damaged(from, why) })
	if h.conn = sealed; demands&wire.Checksums != 0 {
		sealed.AddChecksums()
	}
	if demands&wire.TLS == 0 {
		return nil
	}
	if h.binding, err = sealed.AddTLS(h.endpoint.tls, dialler); err != nil {
		return err
	}
	if dialler {
		return h.proveAsDialler()
	}
	return h.proveAsAcceptor()
}

// unsealIfLocal follows the acceptor's profile, when nothing is under way. On one host TLS only checks
// the certificates, since the memory is shared.
func (h *handshake) unsealIfLocal() {
	if unix, ok := seal.Beneath(h.conn).(*net.UnixConn); ok {
		h.conn = unix
	}
}

// greet authenticates as the dialler, and returns who answered.
func (h *handshake) greet(target wire.Incarnation) (wire.Profile, error) {
	if err := h.sayHello(target); err != nil {
		return wire.Profile{}, err
	}
	if err := h.proveAsDialler(); err != nil {
		return wire.Profile{}, err
	}
	if err := h.seal(true); err != nil {
		return wire.Profile{}, err
	}
	packet, err := wire.ReadPacket(h.conn)
	if err != nil {
		return wire.Profile{}, err
	}
	h.unsealIfLocal()
	d := wire.Decode(packet)
	profile := d.Profile()
	if d.Err() == nil && target != (wire.Incarnation{}) && profile.Incarnation != target {
		return profile, errOtherAgent
	}
	return profile, d.Err()
}

func (h *handshake) sayHello(target wire.Incarnation) (err error) {
	mine := h.endpoint.newHello(target)
	h.dialler = mine.Encode()
	if err := wire.WritePacket(h.conn, h.dialler); err != nil {
		return err
	}
	if h.acceptor, err = wire.ReadGreeting(h.conn); err != nil {
		return err
	}
	if len(h.acceptor) == 0 {
		return errPeerOutOfDescriptors
	}
	theirs, err := wire.ParseHello(h.acceptor)
	if err == nil {
		h.terms, err = mine.Agree(theirs)
	}
	if err == nil && theirs.Target != target {
		err = errOtherAgent
	}
	return err
}

// challenge is all that the acceptor does for a stranger.
func (h *handshake) challenge() (err error) {
	if h.dialler, err = wire.ReadGreeting(h.conn); err != nil {
		return err
	}
	theirs, err := wire.ParseHello(h.dialler)
	if err != nil {
		return err
	}
	mine := h.endpoint.newHello(theirs.Target)
	if mine.Target != h.endpoint.profile.Incarnation {
		mine.Target = wire.Incarnation{}
	}
	h.acceptor = mine.Encode()
	if err := wire.WritePacket(h.conn, h.acceptor); err != nil {
		return err
	}
	if h.terms, err = mine.Agree(theirs); err != nil {
		return err
	}
	return h.proveAsAcceptor()
}

// admit follows challenge, and returns what the dialler wants.
func (h *handshake) admit() (wire.Join, error) {
	if err := h.seal(false); err != nil {
		return wire.Join{}, err
	}
	var profile wire.Encoder
	profile.Profile(h.endpoint.profile)
	if err := wire.WritePacket(h.conn, profile); err != nil {
		return wire.Join{}, err
	}
	h.unsealIfLocal()
	request, err := wire.ReadPacket(h.conn)
	if err != nil {
		return wire.Join{}, err
	}
	return wire.ParseJoin(request)
}
