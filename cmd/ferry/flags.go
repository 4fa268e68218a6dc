package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/settings"
)

// maxSecretFile stops a mistaken path, such as /dev/urandom, from being read for ever.
const maxSecretFile = 4096

// agentFlags are the flags of every command that starts an agent.
type agentFlags struct {
	settings.Typed
	secretFile string
}

func (f *agentFlags) addTo(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.Listen, "listen", "",
		"TCP `address` to accept on, such as :7000 (default: $FERRY_LISTEN, or this host only)")
	flags.StringVar(&f.Advertise, "advertise", "",
		"`addresses` for the ticket, if peers can't dial those that it listens on (default: $FERRY_ADVERTISE)")
	flags.StringVar(&f.SocketDir, "socket-dir", "",
		"`folder` shared with containers on this host, to share memory with them (default: $FERRY_SOCKET_DIR)")
	flags.StringVar(&f.Transports, "transports", "",
		"allowed `routes`, such as shm,tcp or rdma (default: $FERRY_TRANSPORTS, or all)")
	flags.StringVar(&f.Interfaces, "interfaces", "",
		"network `interfaces` for TCP, such as eth0,ib* or ^docker0 (default: $FERRY_INTERFACES, or all)")
	flags.StringVar(&f.secretFile, "secret-file", "",
		"`file` with the cluster's secret (default: $FERRY_SECRET, or a new secret inside the ticket)")
	flags.StringVar(&f.Protection.Encrypt, "encrypt", "", "demand TLS, bound to the secret: `yes` or no (default: $FERRY_ENCRYPT)")
	flags.StringVar(&f.Protection.Checksums, "checksums", "", "demand checksums on TCP: `yes` or no (default: $FERRY_CHECKSUMS)")
	flags.Lookup("encrypt").NoOptDefVal, flags.Lookup("checksums").NoOptDefVal = "yes", "yes"
	flags.StringVar(&f.Protection.Certificate, "tls-cert", "", "demand TLS, with the certificate in this PEM `file` (default: $FERRY_TLS_CERT)")
	flags.StringVar(&f.Protection.Key, "tls-key", "", "PEM `file` with that certificate's key (default: $FERRY_TLS_KEY)")
	flags.StringVar(&f.Protection.Authority, "tls-ca", "", "PEM `file` with the authority of the peers' certificates (default: $FERRY_TLS_CA)")
	flags.StringVar(&f.PeerTimeout, "peer-timeout", "",
		"`time` for which a peer may stay silent (default: $FERRY_PEER_TIMEOUT, or 10s)")
	flags.StringVar(&f.CopyThreads, "copy-threads", "",
		"`number` of threads that copy (default: $FERRY_COPY_THREADS, or the cores, at most 4)")
	flags.StringVar(&f.Log, "log", "",
		"log to standard error from this `level` up: debug, info, warn or error (default: $FERRY_LOG, or no log)")
	flags.StringVar(&f.RDMA.Devices, "rdma-devices", "",
		"RDMA `devices`, such as mlx5_0,mlx5_1:1 or ^mlx5_2 (default: $FERRY_RDMA_DEVICES, or all)")
	flags.StringVar(&f.RDMA.GID, "rdma-gid", "",
		"`index`, address or prefix of the GID (default: $FERRY_RDMA_GID, or the best that works)")
	flags.StringVar(&f.RDMA.LID, "rdma-lid", "", "InfiniBand `LID` (default: $FERRY_RDMA_LID, or the port's first)")
	flags.StringVar(&f.RDMA.MTU, "rdma-mtu", "", "most `bytes` in an RDMA packet (default: $FERRY_RDMA_MTU, or the ports')")
	flags.StringVar(&f.RDMA.TrafficClass, "rdma-traffic-class", "", "traffic `class` of RDMA packets (default: $FERRY_RDMA_TRAFFIC_CLASS, or 0)")
	flags.StringVar(&f.RDMA.ServiceLevel, "rdma-service-level", "", "InfiniBand service `level` (default: $FERRY_RDMA_SERVICE_LEVEL, or 0)")

	completeFlag(root, "transports", listOf(append([]string{"shm"}, strings.Split(route.All.String(), "+")...)))
	completeFlag(root, "log", oneOf("debug", "info", "warn", "error"))
	completeFlag(root, "socket-dir", folders)
	for _, name := range []string{"secret-file", "tls-cert", "tls-key", "tls-ca"} {
		completeFlag(root, name, files)
	}
}

// config takes each setting from its flag, or else from the environment.
func (f *agentFlags) config() (ferry.Config, error) {
	typed := f.Typed
	var err error
	if typed.Secret, err = f.secret(); err != nil {
		return ferry.Config{}, err
	}
	return typed.Config()
}

func (f *agentFlags) secret() (string, error) {
	if f.secretFile == "" {
		return "", nil
	}
	file, err := os.Open(f.secretFile)
	if err != nil {
		return "", fmt.Errorf("--secret-file: %w", err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretFile+1))
	secret := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return "", fmt.Errorf("--secret-file: %w", err)
	case len(content) > maxSecretFile:
		return "", fmt.Errorf("--secret-file: %q is longer than %d bytes", f.secretFile, maxSecretFile)
	case secret == "":
		return "", fmt.Errorf("--secret-file: %q is empty", f.secretFile)
	}
	return secret, nil
}
