package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
)

// maxSecretFile stops a mistaken path, such as /dev/urandom, from being read for ever.
const maxSecretFile = 4096

// agentFlags are the flags that every command takes.
type agentFlags struct {
	listen, transports, secretFile, log string
}

func (f *agentFlags) addTo(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.listen, "listen", "",
		"TCP `address` to accept on, such as :7000 (default: $FERRY_LISTEN, or this host only)")
	flags.StringVar(&f.transports, "transports", "",
		"allowed `routes`, such as shm,tcp or shm/ring (default: $FERRY_TRANSPORTS, or all)")
	flags.StringVar(&f.secretFile, "secret-file", "",
		"`file` with the cluster's secret (default: $FERRY_SECRET, or a new secret inside the ticket)")
	flags.StringVar(&f.log, "log", "",
		"log to standard error from this `level` up: debug, info, warn or error (default: $FERRY_LOG, or no log)")
}

// config takes each setting from its flag, or else from the environment.
func (f *agentFlags) config() (ferry.Config, error) {
	secret, err := f.secret()
	if err != nil {
		return ferry.Config{}, err
	}
	logger, err := newLogger(strings.TrimSpace(cmp.Or(f.log, os.Getenv("FERRY_LOG"))))
	if err != nil {
		return ferry.Config{}, err
	}
	transports := strings.ToLower(cmp.Or(f.transports, os.Getenv("FERRY_TRANSPORTS")))
	return ferry.Config{
		Listen:     listenAddress(cmp.Or(f.listen, os.Getenv("FERRY_LISTEN"))),
		Transports: strings.FieldsFunc(transports, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }),
		Secret:     secret,
		Logger:     logger,
	}, nil
}

func newLogger(from string) (*slog.Logger, error) {
	if from == "" {
		return nil, nil
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(strings.Replace(strings.ToLower(from), "warning", "warn", 1))); err != nil {
		return nil, fmt.Errorf("--log: %q is not a level; there are debug, info, warn and error", from)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})), nil
}

func (f *agentFlags) secret() (string, error) {
	if f.secretFile == "" {
		return strings.TrimSpace(os.Getenv("FERRY_SECRET")), nil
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
