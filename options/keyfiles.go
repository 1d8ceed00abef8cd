package options

import (
	"fmt"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

// pairFiles are the paths that two flags give for a certificate and its key.
type pairFiles struct{ cert, key string }

// load returns nil if neither flag is given. An error begins with the flag whose file is at fault.
func (p pairFiles) load(certFlag, keyFlag string) (*pemfile.Pair, error) {
	switch {
	case p == pairFiles{}:
		return nil, nil
	case p.key == "":
		return nil, fmt.Errorf("--%s needs --%s", certFlag, keyFlag)
	case p.cert == "":
		return nil, fmt.Errorf("--%s needs --%s", keyFlag, certFlag)
	}
	if _, err := readPEM(certFlag, p.cert, pemfile.Certificates); err != nil {
		return nil, err
	}
	if _, err := readPEM(keyFlag, p.key, pemfile.PrivateKey); err != nil {
		return nil, err
	}
	pair, err := pemfile.NewPair(p.cert, p.key)
	if err != nil {
		return nil, fmt.Errorf("--%s and --%s: %w", certFlag, keyFlag, err)
	}
	return pair, nil
}

func readPEM[T any](flag, file string, parse func([]byte) (T, error)) (parsed T, err error) {
	data, err := pemfile.Read(file)
	if err != nil {
		return parsed, fmt.Errorf("--%s: %w", flag, err)
	}
	parsed, err = parse(data)
	if err != nil {
		return parsed, fmt.Errorf("--%s: %s: %w", flag, file, err)
	}
	return parsed, nil
}
