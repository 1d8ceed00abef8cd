package rootca

type Config struct {
	// Bundle returns the PEM to publish (--root-ca-file, else the kubeconfig CA), read afresh at each call.
	Bundle func() ([]byte, error)
}
