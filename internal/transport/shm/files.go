package shm

import (
	"net"
	"os"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

var errNoRoomForFiles = fault.New(fault.ErrLimit, "no room for a descriptor (RLIMIT_NOFILE)")

// past is a deadline that ends reads and writes without closing the connection.
var past = time.Unix(1, 0)

// receive reads a packet and the descriptors with it, which the caller closes even after an error.
func receive(conn *net.UnixConn) ([]byte, []*os.File, error) {
	in := sys.FileConn{Conn: conn}
	body, err := wire.ReadPacket(&in)
	return body, in.Incoming, err
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
