package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const platform = "linux-amd64"

// archive is laid out as envtest's are. Each file holds its own name.
func archive(t *testing.T, names ...string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	for _, name := range names {
		err := files.WriteHeader(&tar.Header{Name: "controller-tools/envtest/" + name, Mode: 0o755, Size: int64(len(name))})
		if _, writeErr := io.WriteString(files, name); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := errors.Join(files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// publish serves one archive, and counts its downloads.
func publish(t *testing.T, served []byte) (url string, downloads *atomic.Int32) {
	downloads = new(atomic.Int32)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /envtest-v1.34.1/envtest-v1.34.1-linux-amd64.tar.gz", func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(served)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, downloads
}

func pin(archive []byte) map[string]string {
	sum := fmt.Sprintf("%x", sha512.Sum512(archive))
	return map[string]string{platform: sum, "linux-arm64": sum}
}

func TestConcurrentUsersShareOneDownloadAndALostProgramIsRestored(t *testing.T) {
	good, cache := archive(t, "README", "etcd", "kube-apiserver", "kubectl"), t.TempDir()
	url, downloads := publish(t, good)
	install := func() string {
		bin, err := envtest(url, platform, pin(good)).ensure(t.Context(), cache, io.Discard)
		for _, name := range required {
			if got, _ := os.ReadFile(filepath.Join(bin, name)); string(got) != name {
				t.Errorf("%s holds %q, with the error %v", name, got, err)
			}
		}
		return bin
	}
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() { install() })
	}
	users.Wait()
	if n := downloads.Load(); n != 1 {
		t.Errorf("%d downloads, want 1", n)
	}
	if err := os.Remove(filepath.Join(install(), "etcd")); err != nil {
		t.Fatal(err)
	}
	install()
}

func TestABadDownloadIsNamedAndNeverCountsAsInstalled(t *testing.T) {
	good, partial := archive(t, required...), archive(t, "etcd", "kubectl")
	for name, tc := range map[string]struct {
		served, pinned []byte
		platform, want string
	}{
		"altered":           {partial, good, platform, "SHA-512 checksum"},
		"truncated":         {good[:len(good)/2], good, platform, "SHA-512 checksum"},
		"lacking a program": {partial, partial, platform, "no usable kube-apiserver"},
		"not on the server": {good, good, "linux-arm64", "404 Not Found"},
		"unknown platform":  {good, good, "plan9-386", "no archive is pinned for plan9-386"},
	} {
		t.Run(name, func(t *testing.T) {
			url, _ := publish(t, tc.served)
			from, cache := envtest(url, tc.platform, pin(tc.pinned)), t.TempDir()
			for range 2 {
				if _, err := from.ensure(t.Context(), cache, io.Discard); err == nil || !strings.Contains(err.Error(), tc.want) {
					t.Errorf("the error is %v, want %q", err, tc.want)
				}
			}
		})
	}
}

func TestKubebuilderAssetsIsUsedOnlyIfComplete(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", dir)
	t.Setenv("KUBERNETES", "")
	if _, err := Find(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS") {
		t.Errorf("the error for an empty folder is %v", err)
	}
	if err := unpack(bytes.NewReader(archive(t, required...)), dir); err != nil {
		t.Fatal(err)
	}
	if got, err := Find(t.Context(), io.Discard); got != dir || err != nil {
		t.Errorf("found %q, %v", got, err)
	}
}

func TestABadChoiceOfProgramsIsNamed(t *testing.T) {
	for _, tc := range []struct{ assets, release, store, want string }{
		{"", "1.12", "", "must be one of [1.31 1.32 1.33 1.34 1.35 1.36 1.37]"},
		{t.TempDir(), "1.31", "", "unset one"},
		{t.TempDir(), "", "mysql", "must be etcd or kine"},
	} {
		t.Setenv("KUBEBUILDER_ASSETS", tc.assets)
		t.Setenv("KUBERNETES", tc.release)
		t.Setenv("STORE", tc.store)
		_, err := Find(t.Context(), io.Discard)
		_, storeErr := FindKine(t.Context(), io.Discard)
		if err = errors.Join(err, storeErr); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("the error is %v, want %q", err, tc.want)
		}
	}
}
