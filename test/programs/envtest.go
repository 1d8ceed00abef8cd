package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
)

const (
	envtestRelease  = "envtest-v1.34.1"
	envtestReleases = "https://github.com/kubernetes-sigs/controller-tools/releases/download"
)

// envtestChecksums are SHA-512 sums, from envtest-releases.yaml in sigs.k8s.io/controller-tools v0.20.0.
var envtestChecksums = map[string]string{
	"darwin-amd64": "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
	"darwin-arm64": "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
	"linux-amd64":  "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
	"linux-arm64":  "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
}

// envtest needs nothing but Go, and has only the required programs.
func envtest(releases, platform string, checksums map[string]string) source {
	name := envtestRelease + "-" + platform
	return source{holds: required, name: name, install: func(ctx context.Context, dir string, progress io.Writer) error {
		want, published := checksums[platform]
		if !published {
			return fmt.Errorf("no archive is pinned for %s", platform)
		}
		url := releases + "/" + envtestRelease + "/" + name + ".tar.gz"
		var archive bytes.Buffer
		if err := During(progress, "downloading "+url, func() error { return download(ctx, url, &archive) }); err != nil {
			return fmt.Errorf("downloading %s: %w", url, err)
		}
		if got := fmt.Sprintf("%x", sha512.Sum512(archive.Bytes())); got != want {
			return fmt.Errorf("%s has the SHA-512 checksum %s, not %s", url, got, want)
		}
		return unpack(&archive, filepath.Join(dir, "bin"))
	}}
}

func download(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// unpack takes the required programs, by name, from wherever they are in the archive.
func unpack(archive io.Reader, bin string) error {
	if err := os.MkdirAll(bin, 0o750); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := path.Base(header.Name)
		if header.Typeflag != tar.TypeReg || !slices.Contains(required, name) {
			continue
		}
		program, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(bin, name), program, 0o750); err != nil {
			return err
		}
	}
}
