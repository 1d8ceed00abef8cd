package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/minikcm/minikcm/examples/testbed"
)

func kubeconfig(cluster, user string) string {
	return `
apiVersion: v1
kind: Config
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1", ` + cluster + `}}]
users: [{name: a, user: {token: secret}}, {name: unused, user: {` + user + `}}]
`
}

func TestWhatCouldUseTheHostsRightsIsRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{kubeconfig("", "exec: {command: /bin/true}"), "runs a program"},
		{kubeconfig("", "auth-provider: {name: oidc}"), "runs a program or a plugin"},
		{kubeconfig("", "tokenFile: token"), "local file token"},
		{kubeconfig("", "client-certificate: crt"), "local file crt"},
		{kubeconfig("", "client-key: key"), "local file key"},
		{kubeconfig("certificate-authority: ca", ""), "local file ca"},
		{kubeconfig("", "token: [secret]"), "not a kubeconfig"},
		{"kind: Config", "lacks a usable server"},
		{kubeconfig(`proxy-url: "socks9://user:secret@127.0.0.1"`, ""), "lacks a usable server"},
		{"", "empty"},
		{kubeconfig("", "") + strings.Repeat(" ", maxSize), "larger than"},
	} {
		if _, err := parse(c.text); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAFileIsReadAsEditorsSaveIt(t *testing.T) {
	clean := kubeconfig("", "")
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean,
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
	} {
		if config, err := parse(text); err != nil || config.BearerToken != "secret" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFlagsThatCannotServeEveryClusterAreRefused(t *testing.T) {
	for flag, want := range map[string]string{
		"--cluster-signing-key-file=ca.key":         "one key",
		"--service-account-private-key-file=sa.key": "one key",
		"--root-ca-file=ca.crt":                     "one key",
		"--leader-elekt":                            "leader-elekt",
	} {
		if err := checkFlags([]string{flag}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}

func TestOnlyVisiblePlainFilesCount(t *testing.T) {
	dir := t.TempDir()
	testbed.Must(t, os.WriteFile(filepath.Join(dir, ".hidden"), []byte("text"), 0o600))
	testbed.Must(t, os.Symlink(".hidden", filepath.Join(dir, "linked")))
	testbed.Must(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	testbed.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	files, err := readFolder(dir)
	if err != nil || len(files) != 1 || files["linked"] != "text" {
		t.Errorf("got %v and %v", slices.Collect(maps.Keys(files)), err)
	}
}
