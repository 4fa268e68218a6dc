package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// What is measured, and what that needs.
var (
	condaPeers = []string{"ucx=1.22.0", "rsync=3.4.4", "tar=1.35"}
	// Mooncake's wheel links to the last three.
	condaSupport = []string{"python=3.12", "pip", "rdma-core", "libnuma", "libcurl"}
	// These come without their dependencies, which are torch, a second CUDA build, and a web server.
	wheelPeers   = []string{"nixl==1.5.2", "nixl-cu12==1.5.2", "mooncake-transfer-engine-non-cuda==0.3.13.post1"}
	wheelSupport = []string{"numpy==2.6.0", "huggingface_hub==2.8.0", "hatchling"}
)

const modelName = "openai-community/gpt2"

func findModule(ctx context.Context) (string, error) {
	folder, err := command(ctx, "go", "list -m -f {{.Dir}}", "github.com/ferry/ferry").text()
	if err != nil {
		return "", fmt.Errorf("this works only inside ferry's module: %w", err)
	}
	return folder, nil
}

func (b *bench) environment() string { return filepath.Join(b.cache, "packages") }

// installed is the path of a program from the packages, and built that of one from this module.
func (b *bench) installed(program string) string {
	return filepath.Join(b.environment(), "bin", program)
}
func (b *bench) built(program string) string { return filepath.Join(b.cache, "bin", program) }

func (b *bench) pipInstall(ctx context.Context, args ...string) error {
	return command(ctx, b.installed("python"), "-s -m pip install --quiet", args...).run()
}

// fillOnce makes a folder anew, unless a receipt beside it says that it has these contents.
func fillOnce(folder string, contents []string, fill func() error) error {
	receipt, want := folder+".txt", strings.Join(contents, "\n")+"\n"
	if got, err := os.ReadFile(receipt); err == nil && string(got) == want {
		if _, err := os.Stat(folder); err == nil {
			return nil
		}
	} else if _, statErr := os.Stat(folder); err != nil && statErr == nil {
		return fmt.Errorf("%s was not made by this command; remove it, or name another -cache", folder)
	}
	log.Printf("fetching %s into %s", strings.Join(contents, ", "), folder)
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return err
	}
	// An empty receipt claims the folder, and outlasts a failure.
	if err := os.WriteFile(receipt, nil, 0o644); err != nil {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return os.WriteFile(receipt, []byte(want), 0o644)
}

func (b *bench) installPeers(ctx context.Context) error {
	return fillOnce(b.environment(), slices.Concat(condaPeers, wheelPeers, condaSupport, wheelSupport), func() error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return fmt.Errorf("installing the peers needs micromamba: %w", err)
		}
		args := slices.Concat([]string{b.environment()}, condaPeers, condaSupport)
		if err := command(ctx, "micromamba", "create --quiet --yes --channel conda-forge --prefix", args...).run(); err != nil {
			return err
		}
		if err := b.pipInstall(ctx, wheelSupport...); err != nil {
			return err
		}
		return b.pipInstall(ctx, append([]string{"--no-deps"}, wheelPeers...)...)
	})
}

func (b *bench) downloadedModel() string { return filepath.Join(b.cache, "model") }

func (b *bench) downloadModel(ctx context.Context) error {
	contents := []string{modelName, "model.safetensors", "config.json", "generation_config.json"}
	return fillOnce(b.downloadedModel(), contents, func() error {
		args := append(contents, "--local-dir", b.downloadedModel())
		if err := command(ctx, b.installed("hf"), "download --quiet", args...).run(); err != nil {
			return fmt.Errorf("downloading the model, for which -model can name a folder: %w", err)
		}
		return os.RemoveAll(filepath.Join(b.downloadedModel(), ".cache")) // the client's notes
	})
}
