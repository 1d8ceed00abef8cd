package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const maxSize = 1 << 20

// readFolder leaves out hidden files, among them those of a mounted Secret, and all that is no plain file or link to one.
// A file that cannot be read is given as empty.
func readFolder(folder string) (map[string]string, error) {
	entries, err := os.ReadDir(folder)
	files := map[string]string{}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."), errors.Is(err, os.ErrNotExist):
		case err != nil:
			files[entry.Name()] = ""
		case info.Mode().IsRegular():
			files[entry.Name()] = readStart(path)
		}
	}
	return files, err
}

func readStart(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxSize+1))
	return string(content)
}

// parse takes a kubeconfig that a tenant may have written. One that could run a program or name a file would have the host's rights.
func parse(text string) (*rest.Config, error) {
	if text == "" || len(text) > maxSize {
		return nil, errors.New("it is empty, unreadable or larger than 1 MiB")
	}
	kubeconfig, err := clientcmd.Load([]byte(text))
	if err != nil { // The error may quote a token.
		return nil, errors.New("it is not a kubeconfig in YAML or JSON; kubectl config view says why")
	}
	for name, user := range kubeconfig.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return nil, fmt.Errorf("its user %s runs a program or a plugin", name)
		}
	}
	for _, path := range clientcmd.GetConfigFileReferences(kubeconfig) {
		if *path != "" {
			return nil, fmt.Errorf("it names the local file %s; kubectl config view --raw --flatten embeds keys", *path)
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil { // The error may quote a proxy's password.
		return nil, errors.New("its current context lacks a usable server, proxy or user; kubectl version says why")
	}
	return config, nil
}
